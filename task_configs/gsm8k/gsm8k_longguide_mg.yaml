include: set.yml
task: gsm8k_longguide_mg
longguide_method: mg
