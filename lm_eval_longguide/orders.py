"""What `plus` learns: short orders, one of which gives each input a length of its own."""

from dataclasses import dataclass

from pydantic import Field

from lm_eval_longguide.attributes import contradicts
from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.evidence import Part
from lm_eval_longguide.prompt import Guide
from lm_eval_longguide.text import Lines, Unit, length, words

LENGTH_ORDER = "Answer in at most {length}."


class LengthRule(Part):
    """A reference's length is about `scale * (the input's words) ** exponent`, up to `most`."""

    order: str = LENGTH_ORDER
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

    def said(self, size: float) -> str:
        # Not `format`: the order is the user's text, and may hold other braces.
        return self.order.replace("{length}", self.spelled(size))


@dataclass(frozen=True)
class Orders(Guide):
    rule: LengthRule | None = None

    @property
    def pattern(self) -> str:
        return self._then(self.rule.order if self.rule else "")

    def for_query(self, row: Example) -> str:
        rule = self.rule
        return self._then(rule.said(rule.ask * rule.expected(row)) if rule else "")

    def for_demo(self, row: Example) -> str:
        """A demonstration gets its real length, and only the orders that it follows."""
        orders = [order for order in self.text.splitlines() if not contradicts(row, order)]
        if rule := self.rule:
            if contradicts(row, rule.order):
                rule = rule.model_copy(update={"order": LENGTH_ORDER})
            orders.append(rule.said(length(row.references[0], rule.unit)))
        return "\n".join(orders)

    def _then(self, length_order: str) -> str:
        return "\n".join(filter(None, [self.text, length_order]))


class Plus(Part):
    """With neither part, no guideline won the race."""

    orders: Lines = ()
    length: LengthRule | None = None

    @property
    def guide(self) -> Orders:
        return Orders("\n".join(self.orders).strip(), rule=self.length)
