include: set.yml
task: places_longguide_mg_ocg
longguide_method: mg_ocg
