from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.learning.plus.length import fit_length
from lm_eval_longguide.learning.race import race
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.orders import Plus


def planned_calls(rows: int) -> int:
    return 3 * rows


def learn(study: Study, guideline: Guideline) -> Guideline:
    c = {
        "none": Plus(),
        "length": Plus(length=None if study.goal.result_only else fit_length(study.rows)),
    }
    r = race(study, "race", {k: v.guide for k, v in c.items()}, study.rows, 150)
    return guideline.changed(plus=c[next(x.name for x in r if x.won)]).with_evidence(race=tuple(r))
