"""95% t intervals: of a mean, and of the difference between two arms on the same rows."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

CONFIDENCE = 0.95


class Estimate(NamedTuple):
    mean: float
    margin: float | None = None
    """Half the interval's width. None where there is too little to tell it."""

    @property
    def bounds(self) -> tuple[float, float] | None:
        return None if self.margin is None else (self.mean - self.margin, self.mean + self.margin)

    @property
    def excludes_zero(self) -> bool:
        return self.margin is not None and abs(self.mean) > self.margin


def standard_error(values: Sequence[float], groups: Sequence[Hashable]) -> float | None:
    """Cluster-robust, since the rows of one group are not independent. None below two groups.

    With one row in each group this is the usual standard error of the mean.
    """
    count = len(set(groups))
    if count < 2:
        return None
    mean = fmean(values)
    residuals: dict[Hashable, float] = defaultdict(float)
    for value, group in zip(values, groups, strict=True):
        residuals[group] += value - mean
    squares = sum(residual**2 for residual in residuals.values())
    return math.sqrt(squares * count / (count - 1)) / len(values)


def mean_interval(values: Sequence[float], groups: Sequence[Hashable] | None = None) -> Estimate:
    """Values that share a group count as one observation, for the degrees of freedom too."""
    groups = range(len(values)) if groups is None else groups
    error = standard_error(values, groups)
    if error is None:
        return Estimate(fmean(values))
    from scipy.special import stdtrit  # Slow to import, and not needed before the first call.

    quantile = float(stdtrit(len(set(groups)) - 1, (1 + CONFIDENCE) / 2))
    return Estimate(fmean(values), quantile * error)


def paired_interval(
    scores: Sequence[float | None],
    baseline: Sequence[float | None],
    groups: Sequence[Hashable] | None = None,
) -> Estimate | None:
    """The mean gain on the rows that both arms have a score for. None if there is no such row."""
    groups = range(len(scores)) if groups is None else groups
    pairs = [
        (score - base, group)
        for score, base, group in zip(scores, baseline, groups, strict=True)
        if score is not None and base is not None
    ]
    if not pairs:
        return None
    return mean_interval([gain for gain, _ in pairs], [group for _, group in pairs])
