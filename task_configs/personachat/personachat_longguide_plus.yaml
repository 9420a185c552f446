include: set.yml
task: personachat_longguide_plus
longguide_method: plus
