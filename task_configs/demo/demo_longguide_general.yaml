include: set.yml
task: demo_longguide_general
longguide_method: general
