group: cnn_longguide_ablation
task:
  - cnn_longguide_none
  - cnn_longguide_mg
  - cnn_longguide_ocg
  - cnn_longguide_mg_ocg
  - cnn_longguide
metadata:
  version: 1.0
