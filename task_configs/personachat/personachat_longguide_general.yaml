include: set.yml
task: personachat_longguide_general
longguide_method: general
