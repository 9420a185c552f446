# A small set for a first run. Its rows are model-written, and its scores rank nothing.
include: ../task.yml
longguide_set:
  name: demo
  max_tokens: 128
  prompt:
    instruction: Write the logbook entry for the maintenance report.
    input_label: "Report:"
    cue: "Logbook entry:"
  rows:
    input: "{{ report }}"
    reference: "{{ entry }}"
    train:
      path: demo/train.json
    test:
      path: demo/test.json
