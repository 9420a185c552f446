include: set.yml
task: demo_longguide_mg
longguide_method: mg
