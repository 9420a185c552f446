include: set.yml
task: commongen_longguide_general
longguide_method: general
