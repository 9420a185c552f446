include: set.yml
task: personachat_longguide_mg_ocg
longguide_method: mg_ocg
