group: iwslt17_en_ja_longguide_ablation
task:
  - iwslt17_en_ja_longguide_none
  - iwslt17_en_ja_longguide_mg
  - iwslt17_en_ja_longguide_ocg
  - iwslt17_en_ja_longguide_mg_ocg
  - iwslt17_en_ja_longguide
metadata:
  version: 1.0
