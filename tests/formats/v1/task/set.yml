class: !function lm_eval_longguide.harness.task.LongGuideTask
metadata:
  version: 1.0
longguide_select_by: chrf
longguide_set:
  name: places
  max_tokens: 256
  score: rougeL
  prompt:
    instruction: Describe the place.
  own:
    file: places.csv
    columns:
      inputs:
      - facts
      output: text
