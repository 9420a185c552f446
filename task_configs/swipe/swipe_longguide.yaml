include: set.yml
task: swipe_longguide
longguide_method: paper
