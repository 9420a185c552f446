include: set.yml
task: alpacaeval_longguide_mg_ocg
longguide_method: mg_ocg
