include: set.yml
task: demo_longguide_ocg
longguide_method: ocg
