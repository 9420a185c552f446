"""What `plus` learns: short orders, one of which gives each input a length of its own."""

from dataclasses import dataclass

from pydantic import Field

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.evidence import Part
from lm_eval_longguide.prompt import Guide
from lm_eval_longguide.text import Lines, Unit, length, sentences, words


class LengthRule(Part):
    """A reference's length is about `scale * (the input's words) ** exponent`."""

    order: str
    """`{length}` and `{sentences}` stand for the numbers, with their units."""
    unit: Unit = "words"
    scale: float = Field(gt=0, lt=1e9)
    exponent: float = Field(0, ge=-4, le=4)
    most: int = Field(10**6, ge=1)
    per_sentence: float = Field(ge=0.1, allow_inf_nan=False)
    ask: float = Field(1, gt=0, le=100)
    """The share of that length to ask for, so that this model writes all of it and no more."""

    def expected(self, row: Example) -> float:
        size = max(1, len(words(row.input)))
        return min(self.most, float(self.scale * size**self.exponent))

    def for_query(self, row: Example) -> str:
        asked = self.ask * self.expected(row)
        return self._said(asked, asked / self.per_sentence)

    def for_demo(self, row: Example) -> str:
        """A demonstration states its real length, so that it never contradicts its order."""
        reference = row.references[0]
        return self._said(length(reference, self.unit), len(sentences(reference)))

    def _said(self, size: float, count: float) -> str:
        # Not `format`: the order is the user's text, and may hold other braces.
        said = self.order.replace("{length}", _counted(size, self.unit))
        return said.replace("{sentences}", _counted(count, "sentences"))


@dataclass(frozen=True)
class Orders(Guide):
    length: LengthRule | None = None

    @property
    def pattern(self) -> str:
        return self._with(self.length and self.length.order)

    def for_query(self, row: Example) -> str:
        return self._with(self.length and self.length.for_query(row))

    def for_demo(self, row: Example) -> str:
        return self._with(self.length and self.length.for_demo(row))

    def _with(self, length_order: object) -> str:
        return "\n".join(str(part) for part in (self.text, length_order) if part)


class Plus(Part):
    """With neither part, no guideline won the race."""

    orders: Lines = ()
    length: LengthRule | None = None

    @property
    def guide(self) -> Orders:
        return Orders("\n".join(self.orders).strip(), length=self.length)


def _counted(amount: float, unit: str) -> str:
    count = max(1, int(amount + 0.5))
    return f"{count} {unit if count > 1 else unit.removesuffix('s')}"
