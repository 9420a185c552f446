# What every LongGuide task shares. Parts that are only included end in .yml: the harness indexes
# .yaml files alone. There is no num_fewshot here, since a 0 would make it ignore --num_fewshot.
class: !function lm_eval_longguide.harness.task.LongGuideTask
# The rows that the paper's authors released. Files with a sha256 are fetched from here.
longguide_url: https://raw.githubusercontent.com/dxlong2000/LongGuide/5552a999f793ac63154f697cd330a8f707bc18e9/data/
metadata:
  version: 1.0
