include: set.yml
task: iwslt17_en_ja_longguide_mg_ocg
longguide_method: mg_ocg
