"""The score by which guidelines are compared."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import SupportsFloat, get_args

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.errors import SettingsError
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
        return Goal(getattr(chosen, "__name__", "own"), partial(_checked, chosen))
    name = chosen
    return Goal(name, lambda text, row: _scorer(name)(text, row.references), name == "accuracy")


def goal_again(asked: str | None, earlier: str | None, usual: str = "rougeL") -> Goal:
    """The one that a guideline was learned with, unless that was a user's or another task's."""
    return goal_for(asked or (earlier if earlier in get_args(SelectBy) else None) or usual)


def _checked(own: Scorer, text: str, row: Example) -> float:
    score = own(text, row.references)
    if not isinstance(score, SupportsFloat) or not math.isfinite(score):
        raise SettingsError(f"The scorer must give a finite number, and gave {score!r:.60}.")
    return float(score)


def _scorer(name: str) -> Scorer:
    # NLTK takes seconds to import, and the first model call need not wait for that.
    from lm_eval_longguide.scoring.overlap import SCORERS

    return accuracy if name == "accuracy" else SCORERS[name]
