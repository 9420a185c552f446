include: set.yml
task: cnn_longguide_plus
longguide_method: plus
