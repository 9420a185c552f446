include: set.yml
task: samsum_longguide
longguide_method: paper
