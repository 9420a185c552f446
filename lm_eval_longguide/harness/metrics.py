"""Our scores in the harness's terms: a value for each row, and how to aggregate them."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from lm_eval.api.metrics import mean

from lm_eval_longguide.scoring.means import standard_error


class Metrics:
    """The harness's stderr takes rows to be independent and all scored.

    Where they are not, each row also reports `<metric>_stderr` as its group and value. The harness
    stores that aggregate under the same key as its own stderr, and later, so ours stands.
    """

    def __init__(self, names: Sequence[str], *, own_stderr: Sequence[str]) -> None:
        self.names, self._own_stderr = names, own_stderr

    def for_row(self, scores: Mapping[str, float | None], group: str | int) -> dict[str, Any]:
        return {**scores, **{f"{name}_stderr": (group, scores[name]) for name in self._own_stderr}}

    def aggregation(self) -> dict[str, Callable[..., Any]]:
        return (
            dict.fromkeys(self.names, mean)
            | dict.fromkeys(self._own_stderr, _mean_of_scored)
            | {f"{name}_stderr": _stderr_by_group for name in self._own_stderr}
        )


def _mean_of_scored(values: Sequence[float | None]) -> float:
    scored = [value for value in values if value is not None]
    return fmean(scored) if scored else math.nan


def _stderr_by_group(rows: Sequence[tuple[str | int, float | None]]) -> float | str:
    scored = [(group, value) for group, value in rows if value is not None]
    error = standard_error([value for _, value in scored], [group for group, _ in scored])
    return "N/A" if error is None else error
