include: set.yml
task: cnn_longguide_none
longguide_method: none
