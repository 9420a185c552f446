include: set.yml
task: places_longguide_none
longguide_method: none
