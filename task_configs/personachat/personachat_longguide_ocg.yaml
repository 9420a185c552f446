include: set.yml
task: personachat_longguide_ocg
longguide_method: ocg
