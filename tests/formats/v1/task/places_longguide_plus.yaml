include: set.yml
task: places_longguide_plus
longguide_method: plus
