include: set.yml
task: commongen_longguide_ocg
longguide_method: ocg
