"""Our scores in the harness's terms: a value for each row, and how to aggregate them."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from lm_eval.api.metrics import mean

from lm_eval_longguide.scoring.judge import JUDGE_METRICS
from lm_eval_longguide.scoring.means import standard_error
from lm_eval_longguide.scoring.overlap import OVERLAP_METRICS
from lm_eval_longguide.settings import Extra


class Metrics:
    """The harness's stderr takes rows to be independent and all scored.

    Where they are not, each row also reports `<metric>_stderr` as its group and value. The harness
    stores that aggregate under the same key as its own stderr, and later, so ours stands.
    """

    def __init__(self, extras: Sequence[Extra], *, grouped: bool) -> None:
        judged = JUDGE_METRICS if "judge" in extras else ()
        bert = ("bertscore",) if "bertscore" in extras else ()
        self._means = (*OVERLAP_METRICS, *bert, *judged)
        self._counts = ("judge_unscored",) if judged else ()
        self._own_stderr = self._means if grouped else judged

    def higher_is_better(self) -> dict[str, bool | None]:
        means = {name: None if name == "words" else True for name in self._means}
        return means | dict.fromkeys(self._counts, False)

    def for_row(self, scores: Mapping[str, float | None], group: str | int) -> dict[str, Any]:
        return {**scores, **{f"{name}_stderr": (group, scores[name]) for name in self._own_stderr}}

    def aggregation(self) -> dict[str, Callable[..., Any]]:
        return (
            dict.fromkeys(self._means, mean)
            | dict.fromkeys(self._counts, sum)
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
