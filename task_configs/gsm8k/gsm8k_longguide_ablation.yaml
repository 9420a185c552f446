group: gsm8k_longguide_ablation
task:
  - gsm8k_longguide_none
  - gsm8k_longguide_mg
  - gsm8k_longguide_ocg
  - gsm8k_longguide_mg_ocg
  - gsm8k_longguide
metadata:
  version: 1.0
