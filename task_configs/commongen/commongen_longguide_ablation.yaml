group: commongen_longguide_ablation
task:
  - commongen_longguide_none
  - commongen_longguide_mg
  - commongen_longguide_ocg
  - commongen_longguide_mg_ocg
  - commongen_longguide
metadata:
  version: 1.0
