"""Step 5: the arm that scores best on the training rows."""

from collections.abc import Mapping
from statistics import fmean

from lm_eval_longguide.guidelines import Arm
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.model import Request
from lm_eval_longguide.prompt import Fitter
from lm_eval_longguide.scoring.overlap import rouge_l


def choose_arm(study: Study, texts: Mapping[Arm, str]) -> tuple[Arm, dict[Arm, float]]:
    """The winner by ROUGE-L, and every arm's score. A tie goes to the shorter prompt."""
    fitter = Fitter(study.layout, study.demos, study.caller.model, list(texts.values()))
    fitted = [fitter.fit(row) for row in study.rows]
    study.caller.oddities["inputs_shortened"] += sum(row.shortened for row in fitted)
    study.caller.oddities["demonstrations_dropped"] += sum(row.demos_dropped for row in fitted)
    # One row's arms go together, because servers reuse a prefix that they have just seen.
    requests = [
        Request(row.prompt(text), seed=study.seed) for row in fitted for text in texts.values()
    ]
    replies = study.caller.generate("choose", requests)
    study.caller.refuse_silence()
    scores = {}
    for index, arm in enumerate(texts):
        answers = zip(replies[index :: len(texts)], study.rows, strict=True)
        scores[arm] = round(fmean(rouge_l(reply.text, row.references) for reply, row in answers), 6)
    return max(scores, key=lambda arm: (scores[arm], -len(texts[arm]))), scores
