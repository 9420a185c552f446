include: set.yml
task: swipe_longguide_general
longguide_method: general
