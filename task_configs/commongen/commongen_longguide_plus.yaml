include: set.yml
task: commongen_longguide_plus
longguide_method: plus
