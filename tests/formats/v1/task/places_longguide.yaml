include: set.yml
task: places_longguide
longguide_method: paper
