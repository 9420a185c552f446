include: set.yml
task: gsm8k_longguide_ocg
longguide_method: ocg
