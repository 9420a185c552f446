"""What the log says of a guideline once it is loaded or learned."""

from collections.abc import Collection

from lm_eval_longguide.evidence import winner
from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.log import log, tally
from lm_eval_longguide.model import Model


def report_loading(
    guideline: Guideline, file: str | None, model: Model, methods: Collection[Method]
) -> None:
    log.info("%s: guideline loaded from %s", guideline.set, file)
    origin, chosen = guideline.provenance, "paper" in methods or "plus" in methods
    if chosen and (origin.reworked_by or origin.model) != model.identity.public:
        log.info(
            "%s: another model chose this guideline, and it may not suit this one. "
            "longguide_reselect=true redoes the choice alone.",
            guideline.set,
        )


def report_learning(study: Study, guideline: Guideline, methods: Collection[Method]) -> None:
    name, evidence, goal = guideline.set, guideline.evidence, study.goal.name
    if odd := tally(study.caller.oddities):
        log.warning("%s: in learning, %s", name, odd)
    if evidence.why_no_mg and "paper" in methods:
        log.warning(
            "%s: no metric guideline, because %s. The choice was between none and ocg.",
            *(name, evidence.why_no_mg),
        )
    if "paper" in methods:
        scores = ", ".join(f"{arm} {s:.2f}" for arm, s in evidence.training_scores.items())
        if left_out := evidence.training_rows_unanswered:
            scores += f"; less {left_out} rows without an answer"
        log.info("%s: selected %s (training %s: %s)", name, guideline.selected, goal, scores)
    if "plus" in methods:
        log.info("%s: plus chose %s", name, winner(evidence.race))
