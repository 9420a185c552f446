include: mean.yml
group: longguide_none
task:
  - samsum_longguide_none
  - cnn_longguide_none
  - xlsum_longguide_none
  - swipe_longguide_none
  - iwslt17_en_ja_longguide_none
  - personachat_longguide_none
  - commongen_longguide_none
