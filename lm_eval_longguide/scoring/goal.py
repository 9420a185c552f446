"""The score by which guidelines are compared."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.scoring.accuracy import accuracy
from lm_eval_longguide.settings import SelectBy

Scorer = Callable[[str, Sequence[str]], float]


@dataclass(frozen=True)
class Goal:
    name: str
    score: Callable[[str, Example], float] = field(compare=False)
    """Of an answer to a row. Higher is better."""
    result_only: bool = False
    """True where only a final result counts, so that a limit on length could only do harm."""


def goal_for(chosen: str | Scorer) -> Goal:
    if callable(chosen):
        own = chosen
        return Goal(getattr(own, "__name__", "own"), lambda text, row: own(text, row.references))
    name = chosen
    return Goal(name, lambda text, row: _scorer(name)(text, row.references), name == "accuracy")


def goal_again(asked: str | None, earlier: str | None, usual: str = "rougeL") -> Goal:
    """The one that a guideline was learned with, unless that was a user's or another task's."""
    return goal_for(asked or (earlier if earlier in get_args(SelectBy) else None) or usual)


def _scorer(name: str) -> Scorer:
    # NLTK takes seconds to import, and the first model call need not wait for that.
    from lm_eval_longguide.scoring.overlap import SCORERS

    return accuracy if name == "accuracy" else SCORERS[name]
