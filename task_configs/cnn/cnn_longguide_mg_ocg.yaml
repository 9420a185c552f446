include: set.yml
task: cnn_longguide_mg_ocg
longguide_method: mg_ocg
