include: set.yml
task: swipe_longguide_ocg
longguide_method: ocg
