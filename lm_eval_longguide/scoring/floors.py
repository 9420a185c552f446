"""What a set's rows score with no model at all."""

from collections.abc import Callable, Sequence
from statistics import fmean

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.scoring.overlap import SCORERS
from lm_eval_longguide.text import sentences

FLOORS: dict[str, Callable[[str], str]] = {
    "copy the input": lambda text: text,
    "first three sentences": lambda text: " ".join(sentences(text)[:3]),
}


def floor_scores(rows: Sequence[Example], metric: str) -> dict[str, float]:
    score = SCORERS[metric]
    return {
        name: fmean(score(answer(row.input), row.references) for row in rows)
        for name, answer in FLOORS.items()
    }
