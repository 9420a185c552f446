include: set.yml
task: places_longguide_general
longguide_method: general
