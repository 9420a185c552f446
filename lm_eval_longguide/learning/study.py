"""What the steps of learning work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lm_eval_longguide.data.examples import Demonstrations, Example
from lm_eval_longguide.learning.calls import Caller
from lm_eval_longguide.model import Request, Turn
from lm_eval_longguide.prompt import FEWEST_INPUT_PIECES, Layout, largest
from lm_eval_longguide.settings import Part

# Some servers cut silently at 4,096 tokens, reply included, and do not tell their window.
MOST_PROMPT_TOKENS = 3000


@dataclass(frozen=True)
class Study:
    layout: Layout
    rows: Sequence[Example]
    demos: Demonstrations
    caller: Caller
    seed: int = 0
    without: tuple[Part, ...] = ()

    def request(
        self,
        write: Callable[[int], str],
        max_tokens: int,
        *,
        pieces: int = FEWEST_INPUT_PIECES,
        temperature: float = 0.0,
        draw: int = 0,
    ) -> Request | None:
        """The prompt that `write` makes with the longest excerpts, up to `pieces`, that fit."""
        model = self.caller.model
        room = min(model.room(max_tokens) or MOST_PROMPT_TOKENS, MOST_PROMPT_TOKENS)

        def fits(size: int) -> bool:
            return model.count_tokens((Turn("user", write(size)),)) <= room

        size = largest(FEWEST_INPUT_PIECES, pieces, fits)
        if size is None:
            return None
        return Request((Turn("user", write(size)),), max_tokens, temperature, self.seed + draw)
