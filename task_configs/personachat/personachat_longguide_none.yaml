include: set.yml
task: personachat_longguide_none
longguide_method: none
