include: set.yml
task: alpacaeval_longguide_plus
longguide_method: plus
