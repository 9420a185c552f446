include: set.yml
task: swipe_longguide_mg
longguide_method: mg
