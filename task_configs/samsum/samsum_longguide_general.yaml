include: set.yml
task: samsum_longguide_general
longguide_method: general
