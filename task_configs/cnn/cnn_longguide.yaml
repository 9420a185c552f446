include: set.yml
task: cnn_longguide
longguide_method: paper
