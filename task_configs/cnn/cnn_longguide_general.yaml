include: set.yml
task: cnn_longguide_general
longguide_method: general
