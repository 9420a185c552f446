include: set.yml
task: samsum_longguide_plus
longguide_method: plus
