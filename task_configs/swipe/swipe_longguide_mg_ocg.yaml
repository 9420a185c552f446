include: set.yml
task: swipe_longguide_mg_ocg
longguide_method: mg_ocg
