"""A length for each input, fitted on the training rows."""

import math
from collections.abc import Sequence
from statistics import fmean, linear_regression

from lm_eval_longguide.data.examples import Example, folds
from lm_eval_longguide.orders import LengthRule
from lm_eval_longguide.text import length, sentences, unit_of, words

ORDER = "Answer in {sentences} of about {length} in total."
FOLDS = 5
LEAST_SAVING = 0.05
"""Of the error on rows left out. A fit that saves less gives way to one length for all."""
STEEPEST = 1.25


def fit_length(rows: Sequence[Example]) -> LengthRule:
    """A power law of the input's length, where that holds on rows left out."""
    parts = [part for part in folds(rows, FOLDS, seed=0) if part]
    if len(parts) < 2:
        return _fit(rows, sloped=False)

    def error(sloped: bool) -> float:
        total = 0.0
        for part in parts:
            rule = _fit([row for other in parts if other is not part for row in other], sloped)
            total += sum(abs(math.log(rule.expected(row) / _size(row, rule))) for row in part)
        return total

    return _fit(rows, sloped=error(True) < (1 - LEAST_SAVING) * error(False))


def _fit(rows: Sequence[Example], sloped: bool) -> LengthRule:
    references = [reference for row in rows for reference in row.references]
    unit = unit_of(references)
    sizes = [max(1, length(reference, unit)) for reference in references]
    per_sentence = sum(sizes) / sum(max(1, len(sentences(text))) for text in references)
    flat = LengthRule(order=ORDER, unit=unit, scale=1, per_sentence=round(max(1, per_sentence), 2))
    inputs = [math.log(max(1, len(words(row.input)))) for row in rows]
    outputs = [math.log(_size(row, flat)) for row in rows]
    slope = linear_regression(inputs, outputs).slope if sloped and len(set(inputs)) > 1 else 0.0
    slope = round(min(STEEPEST, max(0.0, slope)), 3)
    scale = math.exp(fmean(outputs) - slope * fmean(inputs))
    # Far beyond the training rows, the law is a guess.
    fitted = {"scale": float(f"{scale:.4g}"), "exponent": slope, "most": 3 * max(sizes)}
    return flat.model_copy(update=fitted)


def _size(row: Example, rule: LengthRule) -> float:
    return max(1, fmean(length(reference, rule.unit) for reference in row.references))
