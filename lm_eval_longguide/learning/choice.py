"""Step 5: the arm that scores best on the training rows."""

from statistics import fmean

from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.learning.study import Study


def choose_arm(study: Study, guideline: Guideline) -> Guideline:
    """With the winner and every arm's score. A tie goes to the shorter prompt."""
    guides = {arm: guide for arm, guide in guideline.guides.items() if arm in guideline.rivals}
    by_row = study.scores("choose", list(guides.values()), study.rows)
    study.caller.refuse_silence()
    scores = {arm: round(fmean(rows), 6) for arm, rows in zip(guides, by_row, strict=True)}
    selected = max(scores, key=lambda arm: (scores[arm], -len(guides[arm].text)))
    return guideline.changed(selected=selected).with_evidence(training_scores=scores)
