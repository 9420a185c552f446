include: set.yml
task: samsum_longguide_ocg
longguide_method: ocg
