include: set.yml
task: xlsum_longguide_none
longguide_method: none
