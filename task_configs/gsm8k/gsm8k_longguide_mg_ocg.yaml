include: set.yml
task: gsm8k_longguide_mg_ocg
longguide_method: mg_ocg
