include: set.yml
task: gsm8k_longguide
longguide_method: paper
