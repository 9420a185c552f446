"""What a set's rows score with no model at all."""

from collections.abc import Callable, Sequence
from statistics import fmean

from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.task import Metric
from lm_eval_longguide.core.text import sentences

FLOORS: dict[str, Callable[[str], str]] = {
    "copy the input": lambda text: text,
    "first three sentences": lambda text: " ".join(sentences(text)[:3]),
}


def floor_scores(rows: Sequence[Example], metric: Metric) -> dict[str, float]:
    return {
        name: fmean(metric.score(answer(row.input), row) for row in rows)
        for name, answer in FLOORS.items()
    }
