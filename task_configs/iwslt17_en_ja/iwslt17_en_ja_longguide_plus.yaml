include: set.yml
task: iwslt17_en_ja_longguide_plus
longguide_method: plus
