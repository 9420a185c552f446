include: set.yml
task: xlsum_longguide_mg
longguide_method: mg
