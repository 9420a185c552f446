include: set.yml
task: swipe_longguide_plus
longguide_method: plus
