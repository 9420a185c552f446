"""What the steps of learning work with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lm_eval_longguide.data.examples import Demonstrations, Example
from lm_eval_longguide.model import Reply, Request, Turn
from lm_eval_longguide.models.caller import Caller
from lm_eval_longguide.prompt import FEWEST_INPUT_PIECES, Fitter, Guide, Layout, count_cuts, largest
from lm_eval_longguide.scoring.goal import Goal
from lm_eval_longguide.settings import Settings

# Some servers cut silently at 4,096 tokens, reply included, and do not tell their window.
MOST_PROMPT_TOKENS = 3000


@dataclass(frozen=True)
class Study:
    layout: Layout
    rows: Sequence[Example]
    demos: Demonstrations
    shown: Sequence[Example]
    """The demonstrations of a test row."""
    caller: Caller
    settings: Settings
    goal: Goal

    def answers(
        self, step: str, guides: Sequence[Guide], rows: Sequence[Example]
    ) -> list[list[Reply]]:
        """For each guide, its answers to these rows, with the prompts that the test will use."""
        fitter = Fitter(self.layout, self.demos, self.caller.model, guides)
        fitted = [fitter.fit(row) for row in rows]
        self.caller.oddities.update(count_cuts(fitted))
        # One row's prompts go together, because servers reuse a prefix that they have just seen.
        seed = self.settings.seed
        requests = [Request(row.prompt(guide), seed=seed) for row in fitted for guide in guides]
        replies = self.caller.generate(step, requests)
        return [replies[index :: len(guides)] for index in range(len(guides))]

    def scores(
        self, step: str, guides: Sequence[Guide], rows: Sequence[Example]
    ) -> list[list[float | None]]:
        """None where the model gave no answer."""
        return [
            [
                None if reply.missing else self.goal.score(reply.text, row)
                for reply, row in zip(replies, rows, strict=True)
            ]
            for replies in self.answers(step, guides, rows)
        ]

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
        prompt = (Turn("user", write(size)),)
        return Request(prompt, max_tokens, temperature, self.settings.seed + draw)


def on_common_rows(scores: Sequence[Sequence[float | None]]) -> list[list[float]]:
    """Arms can be compared only on the rows that all of them answered."""
    common = [row for row in zip(*scores, strict=True) if None not in row]
    return [[row[arm] for row in common] for arm in range(len(scores))]
