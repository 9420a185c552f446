group: demo_longguide_ablation
task:
  - demo_longguide_none
  - demo_longguide_mg
  - demo_longguide_ocg
  - demo_longguide_mg_ocg
  - demo_longguide
metadata:
  version: 1.0
