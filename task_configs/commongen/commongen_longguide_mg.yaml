include: set.yml
task: commongen_longguide_mg
longguide_method: mg
