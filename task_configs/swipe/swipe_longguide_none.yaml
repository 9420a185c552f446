include: set.yml
task: swipe_longguide_none
longguide_method: none
