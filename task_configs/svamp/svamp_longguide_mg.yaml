include: set.yml
task: svamp_longguide_mg
longguide_method: mg
