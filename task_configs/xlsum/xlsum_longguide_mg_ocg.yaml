include: set.yml
task: xlsum_longguide_mg_ocg
longguide_method: mg_ocg
