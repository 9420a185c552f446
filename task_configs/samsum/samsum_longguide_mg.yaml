include: set.yml
task: samsum_longguide_mg
longguide_method: mg
