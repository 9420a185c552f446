"""The fixed words of a task's prompt."""

from collections.abc import Sequence

from lm_eval_longguide.core.evidence import Part
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.text import End, Lines


class Layout(Part):
    instruction: str
    input_label: str = "Input:"
    cue: str = "Output:"
    keep: End = "start"
    """The end of an input that survives when it must be shortened."""
    constraints: Lines = ()
    """The user's own demands. They follow the guideline, in every arm."""

    def demanding(self, constraints: Sequence[str]) -> Layout:
        return self.changed(constraints=(*self.constraints, *constraints))

    def query(self, row: Example, orders: str) -> str:
        if self.input_label or self.cue:
            labelled = f"{self.input_label}\n{row.input}" if self.input_label else row.input
            return paragraphs(row.context, labelled, orders, row.cue or self.cue)
        # Another task's prompt: its input ends in its own spacing, which must stay as it is.
        return paragraphs(row.input.rstrip(), orders, row.cue) if orders else row.input + row.cue


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part for part in parts if part)
