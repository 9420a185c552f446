include: set.yml
task: xlsum_longguide_general
longguide_method: general
