include: set.yml
task: demo_longguide_none
longguide_method: none
