group: svamp_longguide_ablation
task:
  - svamp_longguide_none
  - svamp_longguide_mg
  - svamp_longguide_ocg
  - svamp_longguide_mg_ocg
  - svamp_longguide
metadata:
  version: 1.0
