include: set.yml
task: alpacaeval_longguide_none
longguide_method: none
