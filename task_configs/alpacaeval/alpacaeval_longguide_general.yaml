include: set.yml
task: alpacaeval_longguide_general
longguide_method: general
