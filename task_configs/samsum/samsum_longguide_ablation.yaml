group: samsum_longguide_ablation
task:
  - samsum_longguide_none
  - samsum_longguide_mg
  - samsum_longguide_ocg
  - samsum_longguide_mg_ocg
  - samsum_longguide
metadata:
  version: 1.0
