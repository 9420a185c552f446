include: set.yml
task: demo_longguide
longguide_method: paper
