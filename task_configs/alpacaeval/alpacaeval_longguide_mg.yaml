include: set.yml
task: alpacaeval_longguide_mg
longguide_method: mg
