include: set.yml
task: svamp_longguide
longguide_method: paper
