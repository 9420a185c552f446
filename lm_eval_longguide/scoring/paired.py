"""95% t intervals: of a mean, and of the difference between two arms on the same rows."""

from collections.abc import Hashable, Sequence
from statistics import fmean
from typing import NamedTuple

from scipy.special import stdtrit

from lm_eval_longguide.scoring.means import standard_error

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


def mean_interval(values: Sequence[float], groups: Sequence[Hashable] | None = None) -> Estimate:
    """Values that share a group count as one observation, for the degrees of freedom too."""
    groups = range(len(values)) if groups is None else groups
    error = standard_error(values, groups)
    if error is None:
        return Estimate(fmean(values))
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
