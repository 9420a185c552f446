group: xlsum_longguide_ablation
task:
  - xlsum_longguide_none
  - xlsum_longguide_mg
  - xlsum_longguide_ocg
  - xlsum_longguide_mg_ocg
  - xlsum_longguide
metadata:
  version: 1.0
