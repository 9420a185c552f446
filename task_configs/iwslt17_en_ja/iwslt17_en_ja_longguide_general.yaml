include: set.yml
task: iwslt17_en_ja_longguide_general
longguide_method: general
