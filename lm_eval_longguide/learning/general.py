"""The paper's baseline (5.2): the model writes general guidelines from the demonstrations."""

from functools import partial

from lm_eval_longguide.errors import GuidelineError
from lm_eval_longguide.learning import prompts
from lm_eval_longguide.learning.study import MOST_PROMPT_TOKENS, Study

MOST_TOKENS = 256


def write_general_guidelines(study: Study) -> str:
    write = partial(prompts.general, study.layout, study.shown)
    request = study.request(write, MOST_TOKENS, pieces=MOST_PROMPT_TOKENS)
    if request is None:
        raise GuidelineError("The demonstrations do not fit one prompt. Lower --num_fewshot.")
    (reply,) = study.caller.generate("general", [request])
    if not reply.usable:
        raise GuidelineError(
            f"The model wrote no general guidelines: its reply was {reply.flaw}".replace("_", " ")
            + ". Use an instruct model with --apply_chat_template."
        )
    return reply.usable
