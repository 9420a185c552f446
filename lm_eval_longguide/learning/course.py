"""What there is to learn from, whichever model will do it."""

from collections.abc import Sequence
from dataclasses import dataclass

from lm_eval_longguide.data.columns import Columns
from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.prompt import Layout
from lm_eval_longguide.scoring.goal import Goal
from lm_eval_longguide.settings import Settings


@dataclass(frozen=True)
class Course:
    name: str
    layout: Layout
    train: Sequence[Example]
    test: Sequence[Example]
    settings: Settings
    goal: Goal
    loaded: Guideline | None = None
    columns: Columns | None = None
