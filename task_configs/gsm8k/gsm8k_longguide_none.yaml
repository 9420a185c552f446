include: set.yml
task: gsm8k_longguide_none
longguide_method: none
