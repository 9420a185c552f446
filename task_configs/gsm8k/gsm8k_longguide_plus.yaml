include: set.yml
task: gsm8k_longguide_plus
longguide_method: plus
