"""`plus`: fit, see how the model responds, and race the candidates."""

import random
from collections.abc import Callable, Mapping, Sequence
from itertools import starmap
from statistics import fmean

from lm_eval_longguide.core.arm import NO_GUIDELINE, Arm, Order
from lm_eval_longguide.core.evidence import winner
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.rules import RULES
from lm_eval_longguide.core.text import length
from lm_eval_longguide.methods.paper.ocg import measure, write_reasoning_constraints
from lm_eval_longguide.methods.plus.length import calibrate, fit_length, fitting_folds
from lm_eval_longguide.methods.race import race
from lm_eval_longguide.methods.training import Method, Training

STEP = "race"
MOST_PROBES, FEWEST_ANSWERS = 8, 3
LEAST_GAP = 0.15
"""By which the model's answers must fall short. An order that is not needed can only distract."""
# What earlier measurements lead us to expect, in standard deviations of a row's score.
HEAD_STARTS = {"length": 0.4, "calibrated length": 0.5, "attributes and length": 0.55}

Recipe = Callable[[Sequence[Example]], Arm]
"""Makes a candidate from some training rows."""
_REASONING: dict[str, Recipe] = {
    "none": lambda _: NO_GUIDELINE,
    "room to reason": lambda rows: Arm(
        orders=(write_reasoning_constraints(measure(rows), rows),), in_demonstrations=True
    ),
}


class Plus(Method):
    name = "plus"

    def cost(self, training: Training) -> Mapping[str, int]:
        """Candidates that are still close after so many calls are about equally good."""
        rows = len(training.examples)
        return {STEP: min(3 * rows, 2 * rows + 12)}

    def learn(self, training: Training) -> Arm:
        probe, rows = split_rows(training)
        recipes = (
            _REASONING if training.task.metric.result_only else probed_recipes(training, probe)
        )
        arms = {name: cross_fitted(recipe, training.examples) for name, recipe in recipes.items()}
        calls = self.cost(training)[STEP] - len(probe)
        runners = race(training, STEP, arms, rows, calls, HEAD_STARTS)
        training.caller.refuse_silence()
        training.note(race=tuple(runners))
        training.log.info("%s: plus chose %s", training.task.name, winner(runners))
        return recipes[winner(runners)](training.examples)


def split_rows(training: Training) -> tuple[list[Example], list[Example]]:
    """The probe's rows and the race's. What the probe teaches is a fitted part too."""
    rows = random.Random(training.settings.seed).sample(training.examples, len(training.examples))
    probed = 0 if training.task.metric.result_only else min(MOST_PROBES, len(rows) // 3)
    return rows[:probed], rows[probed:]


def sized(rows: Sequence[Example], ask: float = 1, rules: Sequence[str] = ()) -> Arm:
    fitted, orders = fit_length(rows).changed(ask=ask), []
    for name in rules:
        if RULES[name].words_the_length:
            fitted = fitted.changed(order=RULES[name].order, rule=name)
        else:
            orders.append(Order(rule=name, text=RULES[name].order))
    return Arm(orders=tuple(orders), length=fitted, in_demonstrations=True)


def probed_recipes(training: Training, probe: Sequence[Example]) -> dict[str, Recipe]:
    (replies,) = training.answers([cross_fitted(sized, training.examples)], probe, STEP)
    fitted = fit_length(training.examples)
    texts = zip(probe, (reply.text for reply in replies), strict=True)
    answers = [(row, text) for row, text in texts if length(text, fitted.unit)]
    recipes: dict[str, Recipe] = {"none": lambda _: NO_GUIDELINE, "length": sized}
    # The median of fewer answers says nothing of the model.
    if len(answers) < FEWEST_ANSWERS:
        return recipes
    written = [length(text, fitted.unit) for _, text in answers]
    ask = calibrate([fitted.expected(row) for row, _ in answers], written)
    if ask != 1:
        recipes["calibrated length"] = lambda rows: sized(rows, ask)
    if missed_rules(training.examples, answers):
        recipes["attributes and length"] = lambda own: sized(own, ask, missed_rules(own, answers))
    return recipes


def missed_rules(rows: Sequence[Example], answers: Sequence[tuple[Example, str]]) -> list[str]:
    """Those that the references keep and the model's answers do not."""
    missed = []
    for name, rule in RULES.items():
        wanted = fmean(rule.measure(row, row.references[0]) for row in rows)
        if wanted >= rule.least and wanted - fmean(starmap(rule.measure, answers)) >= LEAST_GAP:
            missed.append(name)
    return missed


class _CrossFitted(Arm):
    """Gives each training row the guideline that was fitted without it."""

    by_row: Mapping[Example, Arm]

    def for_query(self, row: Example, constraints: Sequence[str] = ()) -> str:
        return Arm.for_query(self.by_row.get(row, self), row, constraints)


def cross_fitted(recipe: Recipe, rows: Sequence[Example]) -> Arm:
    parts = fitting_folds(rows)
    by_row: dict[Example, Arm] = {}
    for part in parts:
        # Rows that are all of one family can only be left out one at a time.
        for left_out in [part] if len(parts) > 1 else [[row] for row in part]:
            others = [row for row in rows if row not in left_out]
            by_row |= dict.fromkeys(left_out, recipe(others or rows))
    return _CrossFitted(**dict(recipe(rows)), by_row=by_row)
