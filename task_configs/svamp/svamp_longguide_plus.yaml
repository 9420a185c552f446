include: set.yml
task: svamp_longguide_plus
longguide_method: plus
