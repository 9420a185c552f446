include: set.yml
task: alpacaeval_longguide_ocg
longguide_method: ocg
