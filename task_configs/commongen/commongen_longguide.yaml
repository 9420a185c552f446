include: set.yml
task: commongen_longguide
longguide_method: paper
