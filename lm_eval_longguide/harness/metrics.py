"""Our scores in the harness's terms: a value for each row, and how to aggregate them."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean
from typing import Any

from lm_eval.api.metrics import mean

from lm_eval_longguide.scoring import accuracy, overlap
from lm_eval_longguide.scoring.judge import JUDGE_METRICS
from lm_eval_longguide.scoring.means import standard_error
from lm_eval_longguide.scoring.preference import WIN_RATE
from lm_eval_longguide.settings import Extra
from lm_eval_longguide.text import words


class Metrics:
    """The harness's stderr takes rows to be independent and all scored.

    Where they are not, each row also reports `<metric>_stderr` as its group and value. The harness
    stores that aggregate under the same key as its own stderr, and later, so ours stands.
    """

    def __init__(self, score: str, extras: Sequence[Extra], *, grouped: bool) -> None:
        exact = score == "accuracy"
        self._scorers = {"accuracy": accuracy.accuracy} if exact else overlap.SCORERS
        self.signature = accuracy.SIGNATURE if exact else overlap.SIGNATURE
        self.headline = WIN_RATE if "win_rate" in extras else score
        judged = JUDGE_METRICS * ("judge" in extras) + (WIN_RATE,) * ("win_rate" in extras)
        bert = ("bertscore",) if "bertscore" in extras else ()
        self._means = (*self._scorers, "words", *bert, *judged)
        self._counts = [name for name in ("judge", WIN_RATE) if name in judged]
        self._own_stderr = self._means if grouped else judged

    def higher_is_better(self) -> dict[str, bool | None]:
        means = {name: None if name == "words" else True for name in self._means}
        return means | {f"{name}_unscored": False for name in self._counts}

    def for_row(
        self,
        answer: str,
        references: Sequence[str],
        extra: Mapping[str, float | None],
        group: str | int,
    ) -> dict[str, Any]:
        scores = {
            **{name: score(answer, references) for name, score in self._scorers.items()},
            "words": len(words(answer)),
            **extra,
            **{f"{name}_unscored": float(extra[name] is None) for name in self._counts},
        }
        return {**scores, **{f"{name}_stderr": (group, scores[name]) for name in self._own_stderr}}

    def aggregation(self) -> dict[str, Callable[..., Any]]:
        return (
            dict.fromkeys(self._means, mean)
            | {f"{name}_unscored": sum for name in self._counts}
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
