include: set.yml
task: samsum_longguide_none
longguide_method: none
