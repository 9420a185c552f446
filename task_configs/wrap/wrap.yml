# The task to wrap is named by longguide_base.
class: !function lm_eval_longguide.harness.wrap.WrapTask
