group: alpacaeval_longguide_ablation
task:
  - alpacaeval_longguide_none
  - alpacaeval_longguide_mg
  - alpacaeval_longguide_ocg
  - alpacaeval_longguide_mg_ocg
  - alpacaeval_longguide
metadata:
  version: 1.0
