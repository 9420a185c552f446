"""The prompt that asks for an answer: one builder for learning and for testing."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict

from lm_eval_longguide.data.examples import Demonstrations, Example
from lm_eval_longguide.errors import WindowError
from lm_eval_longguide.model import Model, Prompt, Turn
from lm_eval_longguide.text import End, Lines, count_pieces, shorten

MOST_GUIDELINE_TOKENS = 1024
FEWEST_INPUT_PIECES = 8


@dataclass(frozen=True)
class Guide:
    """What an arm adds to a prompt. This kind says the same for every input."""

    text: str = ""
    instruction: str = ""
    """Replaces the task's own."""

    @property
    def pattern(self) -> str:
        """The whole guideline, with a placeholder for whatever depends on the input."""
        return self.text

    def for_query(self, row: Example) -> str:
        return self.text

    def for_demo(self, row: Example) -> str:
        return ""


NO_GUIDE = Guide()


class Layout(BaseModel):
    """The fixed words of a task's prompt."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    instruction: str
    input_label: str = "Input:"
    cue: str = "Output:"
    keep: End = "start"
    """The end of an input that survives when it must be shortened."""
    constraints: Lines = ()
    """The user's own demands. They follow the guideline, in every arm."""

    def build(
        self,
        row: Example,
        guide: Guide = NO_GUIDE,
        demos: Sequence[Example] = (),
        shortened: str | None = None,
    ) -> Prompt:
        """Instruction, demonstrations, context, query, guideline (paper, G.3), then the cue."""
        turns = []
        for demo in demos:
            asked = self.query(demo, guide.for_demo(demo))
            turns += [Turn("user", asked), Turn("assistant", demo.references[0])]
        shown = replace(row, input=shortened) if shortened else row
        turns.append(Turn("user", self.query(shown, self.orders(row, guide))))
        turns[0] = Turn("user", paragraphs(guide.instruction or self.instruction, turns[0].content))
        return tuple(turns)

    def demanding(self, constraints: Sequence[str]) -> Layout:
        return self.model_copy(update={"constraints": (*self.constraints, *constraints)})

    def orders(self, row: Example, guide: Guide) -> str:
        return "\n".join(filter(None, [guide.for_query(row), *self.constraints]))

    def query(self, row: Example, orders: str) -> str:
        if self.input_label or self.cue:
            labelled = f"{self.input_label}\n{row.input}" if self.input_label else row.input
            return paragraphs(row.context, labelled, orders, row.cue or self.cue)
        # Another task's prompt: its input ends in its own spacing, which must stay as it is.
        return paragraphs(row.input.rstrip(), orders, row.cue) if orders else row.input + row.cue


@dataclass(frozen=True)
class Fitted:
    """A row and its demonstrations, cut so that any arm's guideline fits beside them."""

    layout: Layout
    row: Example
    demos: Sequence[Example]
    demos_dropped: int = 0
    shortened: str | None = None

    def prompt(self, guide: Guide = NO_GUIDE) -> Prompt:
        return self.layout.build(self.row, guide, self.demos, self.shortened)


class Fitter:
    """Fits rows to a model's window: demonstrations go first, then part of the input."""

    def __init__(
        self, layout: Layout, demos: Demonstrations, model: Model, guides: Sequence[Guide]
    ) -> None:
        self._layout, self._demos, self._model = layout, demos, model
        self._in_demos = [guide for guide in guides if any(map(guide.for_demo, demos.usual))]
        self.room = model.room(None)
        self.reserved = 0
        if self.room is not None:
            # The reserve does not depend on the arm, so arms see the same input even when they
            # are run apart. Only an unusually long guideline raises it.
            usual = min(self.room // 3, MOST_GUIDELINE_TOKENS)
            self.reserved = max([usual, *map(self._cost, guides)])

    def fit(self, row: Example) -> Fitted:
        demos = self._demos.for_row(row)
        kept = largest(0, len(demos), lambda count: self._fits(row, demos[:count]))
        if kept is not None:
            return Fitted(self._layout, row, demos[:kept], len(demos) - kept)

        def cut(pieces: int) -> Example:
            return replace(row, input=shorten(row.input, pieces, self._layout.keep))

        pieces = largest(
            FEWEST_INPUT_PIECES, count_pieces(row.input), lambda size: self._fits(cut(size), ())
        )
        if pieces is None:
            raise WindowError(
                f"The context window leaves {self.room} tokens for a prompt, {self.reserved} of "
                "them for the guideline: too few for the instruction and an input. Raise "
                "max_length in --model_args, or lower max_gen_toks in --gen_kwargs."
            )
        return Fitted(self._layout, row, (), len(demos), cut(pieces).input)

    def check(self, rows: Sequence[Example]) -> None:
        """Raises if the row with the most fixed text cannot be fitted."""
        self.fit(max(rows, key=lambda row: len(row.context)))

    def _fits(self, row: Example, demos: Sequence[Example]) -> bool:
        if self.room is None:
            return True
        count, build = self._model.count_tokens, self._layout.build
        # What many demonstrations say for themselves can outgrow the reserve.
        guided = (count(build(row, guide, demos)) for guide in self._in_demos if demos)
        return max([count(build(row, NO_GUIDE, demos)) + self.reserved, *guided]) <= self.room

    def _cost(self, guide: Guide) -> int:
        empty = Example("", ())
        guided, bare = self._layout.build(empty, guide), self._layout.build(empty)
        # Tokens merge differently at the seams beside a real input.
        return self._model.count_tokens(guided) - self._model.count_tokens(bare) + 4


def count_cuts(fitted: Sequence[Fitted]) -> dict[str, int]:
    return {
        "inputs_shortened": sum(bool(row.shortened) for row in fitted),
        "demonstrations_dropped": sum(row.demos_dropped for row in fitted),
    }


def largest(low: int, high: int, fits: Callable[[int], bool]) -> int | None:
    """The largest size from `low` to `high` that fits, if any does."""
    if fits(high):
        return high
    fitting = bisect_left(range(low, high), True, key=lambda size: not fits(size))
    return low + fitting - 1 if fitting else None


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
