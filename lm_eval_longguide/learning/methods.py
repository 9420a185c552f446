"""The methods that a run asks for, learned into one guideline, and what that will cost."""

from collections.abc import Collection

from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.learning import paper
from lm_eval_longguide.learning.choice import choose_arm
from lm_eval_longguide.learning.general import write_general_guidelines
from lm_eval_longguide.learning.mg import DRAWS, ROUNDS
from lm_eval_longguide.learning.plus import method as plus
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.settings import Settings

STEPS: dict[Method, tuple[str, ...]] = {
    **paper.STEPS,
    "plus": (plus.STEP,),
    "general": ("general",),
}


def learn(study: Study, name: str, methods: Collection[Method]) -> Guideline:
    guideline = paper.learn(study, name, methods)
    if "general" in methods:
        guideline = guideline.changed(general=write_general_guidelines(study))
    return plus.learn(study, guideline) if "plus" in methods else guideline


def reselect(study: Study, loaded: Guideline, methods: Collection[Method]) -> Guideline:
    """Keep another model's texts, and let this model's answers choose among them."""
    guideline = choose_arm(study, loaded) if "paper" in methods else loaded
    # Only the race of `plus` depends on the model.
    return plus.learn(study, guideline) if "plus" in methods else guideline


def planned_calls(
    methods: Collection[Method], rows: int, settings: Settings, loaded: Guideline | None
) -> dict[str, int]:
    """By step, the most calls that learning makes when every reply can be read."""
    if loaded:
        redone = {"choose": len(loaded.rivals) * rows, "race": plus.planned_calls(rows)}
        calls = redone if settings.reselect else {}
    else:
        scored = "scores" not in settings.without
        calls = {
            "select": ROUNDS,
            "define": 1 if scored else 0,
            "score": DRAWS * rows if scored else 0,
            "write": 1,
            "choose": 4 * rows,
            "race": plus.planned_calls(rows),
            "general": 1,
        }
    return {step: calls.get(step, 0) for method in methods for step in STEPS[method]}
