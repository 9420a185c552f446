include: set.yml
task: personachat_longguide
longguide_method: paper
