"""What an optimizer works on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.prompt import Guide

STEP = "refine"
TEXT_TOKENS = 384
EXCERPT_PIECES = 200


@dataclass(frozen=True)
class Problem:
    study: Study
    rows: Sequence[Example]
    text: str
    guide_with: Callable[[str], Guide]
    calls: int

    @property
    def calls_left(self) -> int:
        """Stored replies count too, so that a resumed run stops where the first would have."""
        return self.calls - len(self.study.caller.requests)

    def answers(self, text: str, rows: Sequence[Example]) -> dict[Example, tuple[str, float]]:
        """Each row's answer under this text, if it got one, and its score."""
        (replies,) = self.study.answers(STEP, [self.guide_with(text)], rows)
        return {
            row: (reply.text, self.study.goal.score(reply.text, row))
            for row, reply in zip(rows, replies, strict=True)
            if not reply.missing
        }
