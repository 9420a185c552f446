"""A length for each input, fitted on the training rows, and what to ask for to get it."""

import math
from collections.abc import Sequence
from statistics import fmean, linear_regression, median

from lm_eval_longguide.core.arm import Length
from lm_eval_longguide.core.examples import Example, folds
from lm_eval_longguide.core.text import Unit, length, unit_of, words

FOLDS = 5
LEAST_SAVING = 0.05
"""Of the error on rows left out. A fit that saves less gives way to one length for all."""
STEEPEST = 1.25
LEAST_ASK, MOST_ASK = 0.5, 1.5
SMALLEST_CORRECTION = 0.1


def fitting_folds(rows: Sequence[Example]) -> list[list[Example]]:
    return [part for part in folds(rows, FOLDS, seed=0) if part]


def fit_length(rows: Sequence[Example]) -> Length:
    """A power law of the input's length, where that holds on rows left out."""
    unit = unit_of(reference for row in rows for reference in row.references)
    points = {row: (_log(len(words(row.input))), _log(_size(row, unit))) for row in rows}
    parts = [[points[row] for row in part] for part in fitting_folds(rows)]

    def error(sloped: bool) -> float:
        total = 0.0
        for part in parts:
            slope, base = _line([p for other in parts if other is not part for p in other], sloped)
            total += sum(abs(base + slope * x - y) for x, y in part)
        return total

    holds = len(parts) > 1 and error(True) < (1 - LEAST_SAVING) * error(False)
    slope, base = _line(list(points.values()), holds)
    # Far beyond the training rows, the law is a guess.
    most = 3 * math.ceil(max(1, *(_size(row, unit) for row in rows)))
    return Length(unit=unit, scale=float(f"{math.exp(base):.4g}"), exponent=slope, most=most)


def calibrate(asked: Sequence[float], written: Sequence[int]) -> float:
    """The share of the references' length to ask for, given what the model wrote when asked."""
    ratios = [wanted / size for wanted, size in zip(asked, written, strict=True)]
    ask = min(MOST_ASK, max(LEAST_ASK, median(ratios)))
    return round(ask, 2) if abs(ask - 1) >= SMALLEST_CORRECTION else 1


def _line(points: Sequence[tuple[float, float]], sloped: bool) -> tuple[float, float]:
    xs, ys = [x for x, _ in points], [y for _, y in points]
    slope = linear_regression(xs, ys).slope if sloped and len(set(xs)) > 1 else 0.0
    slope = round(min(STEEPEST, max(0.0, slope)), 3)
    return slope, fmean(ys) - slope * fmean(xs)


def _size(row: Example, unit: Unit) -> float:
    return fmean(length(reference, unit) for reference in row.references)


def _log(size: float) -> float:
    return math.log(max(1, size))
