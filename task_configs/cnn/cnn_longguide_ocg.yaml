include: set.yml
task: cnn_longguide_ocg
longguide_method: ocg
