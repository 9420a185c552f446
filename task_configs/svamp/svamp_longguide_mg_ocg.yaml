include: set.yml
task: svamp_longguide_mg_ocg
longguide_method: mg_ocg
