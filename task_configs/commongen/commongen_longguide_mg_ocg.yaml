include: set.yml
task: commongen_longguide_mg_ocg
longguide_method: mg_ocg
