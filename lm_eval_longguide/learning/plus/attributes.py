"""Properties of the references that code can count, each said as one short order."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.text import tokens

LEAST_GAP = 0.15
"""By which the model's answers must fall short. An order that is not needed can only distract."""
_FIRST_PERSON = {"i", "me", "my", "we", "our"}


def copy_rate(row: Example, text: str) -> float:
    """The share of the text's pairs of words that stand in the input."""
    given, own = set(pairwise(tokens(row.input.lower()))), list(pairwise(tokens(text.lower())))
    return fmean(pair in given for pair in own) if own else 0.0


def _speaks_for_itself(_: Example, text: str) -> float:
    return float(not _FIRST_PERSON.isdisjoint(tokens(text.lower())))


class Attribute(NamedTuple):
    order: str
    measure: Callable[[Example, str], float]
    least: float
    """The references' mean from which they are said to have it."""


ATTRIBUTES = (
    Attribute("Keep the input's own wording.", copy_rate, 0.5),
    Attribute("Speak in the first person.", _speaks_for_itself, 0.4),
)


def missed_attributes(
    rows: Sequence[Example], answers: Sequence[tuple[Example, str]]
) -> tuple[str, ...]:
    """The orders for what the references have and the model's answers lack."""
    orders = []
    for order, measure, least in ATTRIBUTES:
        wanted = fmean(measure(row, row.references[0]) for row in rows)
        shown = fmean(measure(row, text) for row, text in answers) if answers else 0
        if wanted >= least and wanted - shown >= LEAST_GAP:
            orders.append(order)
    return tuple(orders)
