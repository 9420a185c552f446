include: set.yml
task: xlsum_longguide_ocg
longguide_method: ocg
