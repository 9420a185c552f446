include: set.yml
task: svamp_longguide_general
longguide_method: general
