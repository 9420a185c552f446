include: set.yml
task: places_longguide_mg
longguide_method: mg
