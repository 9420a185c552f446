include: set.yml
task: demo_longguide_mg_ocg
longguide_method: mg_ocg
