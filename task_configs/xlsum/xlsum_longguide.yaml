include: set.yml
task: xlsum_longguide
longguide_method: paper
