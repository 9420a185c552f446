include: set.yml
task: personachat_longguide_mg
longguide_method: mg
