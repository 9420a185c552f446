include: set.yml
task: iwslt17_en_ja_longguide_none
longguide_method: none
