include: set.yml
task: gsm8k_longguide_general
longguide_method: general
