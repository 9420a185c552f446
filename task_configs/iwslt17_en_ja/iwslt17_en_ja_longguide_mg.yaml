include: set.yml
task: iwslt17_en_ja_longguide_mg
longguide_method: mg
