"""`plus`: fit, see how the model responds, and race the candidates."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from lm_eval_longguide.attributes import missed_attributes
from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.evidence import winner
from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.learning.ocg import measure, write_reasoning_constraints
from lm_eval_longguide.learning.plus.length import calibrate, fit_length, fitting_folds
from lm_eval_longguide.learning.race import race
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.orders import LENGTH_ORDER, Plus
from lm_eval_longguide.prompt import Guide
from lm_eval_longguide.text import length

STEP = "race"
MOST_PROBES, FEWEST_ANSWERS = 8, 3
# What earlier measurements lead us to expect, in standard deviations of a row's score.
HEAD_STARTS = {"length": 0.4, "calibrated length": 0.5, "attributes and length": 0.55}

Recipe = Callable[[Sequence[Example]], Plus]
"""Makes a candidate from some training rows."""


def planned_calls(rows: int) -> int:
    """Candidates that are still close after so many are about equally good."""
    return min(3 * rows, 2 * rows + 12)


def learn(study: Study, guideline: Guideline) -> Guideline:
    probe, rows = split_rows(study)
    recipes = _reasoning_recipes() if study.goal.result_only else probed_recipes(study, probe)
    guides = {name: cross_fitted(recipe, study.rows) for name, recipe in recipes.items()}
    calls = planned_calls(len(study.rows)) - len(probe)
    runners = race(study, STEP, guides, rows, calls, HEAD_STARTS)
    study.caller.refuse_silence()
    best = recipes[winner(runners)](study.rows)
    return guideline.changed(plus=best).with_evidence(race=tuple(runners))


def split_rows(study: Study) -> tuple[list[Example], list[Example]]:
    """The probe's rows and the race's. What the probe teaches is a fitted part too."""
    rows = random.Random(study.settings.seed).sample(list(study.rows), len(study.rows))
    probed = 0 if study.goal.result_only else min(MOST_PROBES, len(rows) // 3)
    return rows[:probed], rows[probed:]


def probed_recipes(study: Study, probe: Sequence[Example]) -> dict[str, Recipe]:
    def sized(rows: Sequence[Example], ask: float = 1, orders: Sequence[str] = ()) -> Plus:
        wording = next((order for order in orders if "{length}" in order), LENGTH_ORDER)
        rule = fit_length(rows).model_copy(update={"ask": ask, "order": wording})
        return Plus(orders=tuple(order for order in orders if order != wording), length=rule)

    (replies,) = study.answers(STEP, [cross_fitted(sized, study.rows)], probe)
    rule = fit_length(study.rows)
    texts = zip(probe, (reply.text for reply in replies), strict=True)
    answers = [(row, text) for row, text in texts if length(text, rule.unit)]
    recipes: dict[str, Recipe] = {"none": lambda _: Plus(), "length": sized}
    # The median of fewer answers says nothing of the model.
    if len(answers) < FEWEST_ANSWERS:
        return recipes
    ask = calibrate(
        [rule.expected(row) for row, _ in answers], [length(text, rule.unit) for _, text in answers]
    )
    if ask != 1:
        recipes["calibrated length"] = lambda rows: sized(rows, ask)
    if missed_attributes(study.rows, answers):
        recipes["attributes and length"] = lambda rows: sized(
            rows, ask, missed_attributes(rows, answers)
        )
    return recipes


def _reasoning_recipes() -> dict[str, Recipe]:
    return {
        "none": lambda _: Plus(),
        "room to reason": lambda rows: Plus(
            orders=(write_reasoning_constraints(measure(rows), rows),)
        ),
    }


@dataclass(frozen=True)
class _CrossFitted(Guide):
    """Gives each training row the guideline that was fitted without it."""

    by_row: Mapping[Example, Guide] = field(default_factory=dict)
    whole: Guide = field(default_factory=Guide)

    def for_query(self, row: Example) -> str:
        return self.by_row.get(row, self.whole).for_query(row)

    def for_demo(self, row: Example) -> str:
        return self.whole.for_demo(row)


def cross_fitted(recipe: Recipe, rows: Sequence[Example]) -> Guide:
    parts = fitting_folds(rows)
    by_row: dict[Example, Guide] = {}
    for part in parts:
        # Rows that are all of one family can only be left out one at a time.
        for left_out in [part] if len(parts) > 1 else [[row] for row in part]:
            others = [row for row in rows if row not in left_out]
            by_row |= dict.fromkeys(left_out, recipe(others or rows).guide)
    return _CrossFitted(by_row=by_row, whole=recipe(rows).guide)
