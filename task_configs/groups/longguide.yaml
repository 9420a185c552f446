include: mean.yml
group: longguide
task:
  - samsum_longguide
  - cnn_longguide
  - xlsum_longguide
  - swipe_longguide
  - iwslt17_en_ja_longguide
  - personachat_longguide
  - commongen_longguide
