include: set.yml
task: demo_longguide_plus
longguide_method: plus
