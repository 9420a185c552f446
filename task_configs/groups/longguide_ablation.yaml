group: longguide_ablation
task:
  - samsum_longguide_ablation
  - cnn_longguide_ablation
  - xlsum_longguide_ablation
  - swipe_longguide_ablation
  - iwslt17_en_ja_longguide_ablation
  - personachat_longguide_ablation
  - commongen_longguide_ablation
metadata:
  version: 1.0
