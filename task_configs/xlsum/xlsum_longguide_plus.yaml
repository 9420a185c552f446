include: set.yml
task: xlsum_longguide_plus
longguide_method: plus
