include: set.yml
task: places_longguide_ocg
longguide_method: ocg
