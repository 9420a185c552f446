"""Step 5: the arm that scores best on the training rows."""

from statistics import fmean

from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.learning.study import Study, on_common_rows


def choose_arm(study: Study, guideline: Guideline) -> Guideline:
    """With the winner and every arm's score. A tie goes to the shorter prompt."""
    guides = {arm: guide for arm, guide in guideline.guides.items() if arm in guideline.rivals}
    by_row = study.scores("choose", list(guides.values()), study.rows)
    study.caller.refuse_silence()
    answered = [len(own) - own.count(None) for own in by_row]
    # An arm whose own text trips a filter would leave no rows for the others.
    able = {
        arm: own
        for arm, own, count in zip(guides, by_row, answered, strict=True)
        if 2 * count > max(answered)
    }
    common = on_common_rows(list(able.values()))
    if not common or not common[0]:
        raise ModelError("No training row has an answer in every arm, so none can be chosen.")
    scores = {arm: round(fmean(own), 6) for arm, own in zip(able, common, strict=True)}
    selected = max(scores, key=lambda arm: (scores[arm], -len(guides[arm].text)))
    return guideline.changed(selected=selected).with_evidence(
        training_scores=scores, training_rows_unanswered=len(study.rows) - len(common[0])
    )
