include: set.yml
task: samsum_longguide_mg_ocg
longguide_method: mg_ocg
