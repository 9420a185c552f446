"""An arm: one way to prompt. It holds data only, so that a file can hold it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from lm_eval_longguide.core.evidence import Part
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.model import Prompt, Turn
from lm_eval_longguide.core.prompt import Layout, paragraphs
from lm_eval_longguide.core.rules import RULES
from lm_eval_longguide.core.text import Unit, as_lines, length, words

LENGTH_ORDER = "Answer in at most {length}."


def _known(rule: str) -> str:
    if rule not in RULES:
        raise ValueError(f"{rule!r} is not one of {', '.join(RULES)}")
    return rule


RuleName = Annotated[str, AfterValidator(_known)]


class Order(Part):
    """A line of a guideline that asks for what a rule can check."""

    rule: RuleName
    text: str

    def __str__(self) -> str:
        return self.text


class Length(Part):
    """A reference's length is about `scale * (the input's words) ** exponent`, up to `most`."""

    order: str = LENGTH_ORDER
    rule: RuleName | None = None
    """What else that order asks for."""
    unit: Unit = "words"
    scale: float = Field(gt=0, lt=1e9)
    exponent: float = Field(default=0, ge=-4, le=4)
    most: int = Field(default=10**6, ge=1)
    ask: float = Field(default=1, gt=0, le=100)
    """What to multiply that length by, so that this model comes nearest to writing it."""

    def expected(self, row: Example) -> float:
        return self.at(len(words(row.input)))

    def at(self, input_words: int) -> float:
        return min(self.most, float(self.scale * max(1, input_words) ** self.exponent))

    def spelled(self, size: float) -> str:
        count = max(1, int(size + 0.5))
        return f"{count} {self.unit if count > 1 else self.unit.removesuffix('s')}"

    def said(self, size: float, order: str | None = None) -> str:
        # Not `format`: the order is the user's text, and may hold other braces.
        return (order or self.order).replace("{length}", self.spelled(size))


class Arm(Part):
    orders: Annotated[tuple[str | Order, ...], BeforeValidator(as_lines)] = ()
    """The lines of the guideline that are the same for every input. One text will do."""
    length: Length | None = None
    instruction: str = ""
    """Replaces the task's own."""
    in_demonstrations: bool = False
    """Each demonstration then carries its real length, and the orders that it follows."""

    @property
    def text(self) -> str:
        return "\n".join(map(str, self.orders)).strip()

    @property
    def pattern(self) -> str:
        """The whole guideline, with a placeholder for whatever depends on the input."""
        return _lines(self.text, self.length.order if self.length else "")

    @property
    def adds_nothing(self) -> bool:
        return not (self.pattern or self.instruction)

    def messages(
        self, layout: Layout, row: Example, demos: Sequence[Example] = (), shortened: str = ""
    ) -> Prompt:
        """Instruction, demonstrations, context, query, guideline (paper, G.3), then the cue."""
        turns = []
        for demo in demos:
            asked = layout.query(demo, self.for_demo(demo))
            turns += [Turn("user", asked), Turn("assistant", demo.references[0])]
        shown = replace(row, input=shortened) if shortened else row
        turns.append(Turn("user", layout.query(shown, self.for_query(row, layout.constraints))))
        opening = paragraphs(self.instruction or layout.instruction, turns[0].content)
        return Turn("user", opening), *turns[1:]

    def for_query(self, row: Example, constraints: Sequence[str] = ()) -> str:
        own = self.length
        return _lines(self.text, own.said(own.ask * own.expected(row)) if own else "", *constraints)

    def for_demo(self, row: Example) -> str:
        if not (self.in_demonstrations and row.references):
            return ""
        reference = row.references[0]

        def follows(rule: str | None) -> bool:
            return rule is None or RULES[rule].holds(row, reference)

        kept = [order for order in self.orders if isinstance(order, str) or follows(order.rule)]
        text = "\n".join(map(str, kept)).strip()
        if (own := self.length) is None:
            return text
        order = None if follows(own.rule) else LENGTH_ORDER
        return _lines(text, own.said(length(reference, own.unit), order))


def _lines(*parts: str) -> str:
    return "\n".join(filter(None, parts))


NO_GUIDELINE = Arm()
