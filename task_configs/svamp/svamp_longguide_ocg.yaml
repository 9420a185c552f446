include: set.yml
task: svamp_longguide_ocg
longguide_method: ocg
