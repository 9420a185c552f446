"""The mean of rows that may come in groups, and its standard error."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from statistics import fmean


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
