group: personachat_longguide_ablation
task:
  - personachat_longguide_none
  - personachat_longguide_mg
  - personachat_longguide_ocg
  - personachat_longguide_mg_ocg
  - personachat_longguide
metadata:
  version: 1.0
