include: set.yml
task: commongen_longguide_none
longguide_method: none
