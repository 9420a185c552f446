include: set.yml
task: iwslt17_en_ja_longguide
longguide_method: paper
