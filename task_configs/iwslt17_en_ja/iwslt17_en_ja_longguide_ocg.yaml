include: set.yml
task: iwslt17_en_ja_longguide_ocg
longguide_method: ocg
