include: set.yml
task: cnn_longguide_mg
longguide_method: mg
