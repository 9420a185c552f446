group: swipe_longguide_ablation
task:
  - swipe_longguide_none
  - swipe_longguide_mg
  - swipe_longguide_ocg
  - swipe_longguide_mg_ocg
  - swipe_longguide
metadata:
  version: 1.0
