include: set.yml
task: svamp_longguide_none
longguide_method: none
