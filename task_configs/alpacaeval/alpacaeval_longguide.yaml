include: set.yml
task: alpacaeval_longguide
longguide_method: paper
