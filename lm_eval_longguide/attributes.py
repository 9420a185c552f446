"""Properties of the references that code can count, each said as one short order."""

from collections.abc import Callable, Sequence
from itertools import pairwise, starmap
from statistics import fmean
from typing import NamedTuple

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.text import length, sentences, tokens, unit_of

LEAST_GAP = 0.15
"""By which the model's answers must fall short. An order that is not needed can only distract."""
SHORT_SENTENCE = {"words": 14, "characters": 30}
# English alone. A small "i" is a common word of other languages.
_FIRST_PERSON = {"I", "me", "Me", "my", "My", "we", "We", "our", "Our"}


def copy_rate(row: Example, text: str) -> float:
    """The share of the text's pairs of words that stand in the input."""
    given, own = set(pairwise(tokens(row.input.lower()))), list(pairwise(tokens(text.lower())))
    return fmean(pair in given for pair in own) if own else 0.0


def _speaks_for_itself(_: Example, text: str) -> float:
    return float(not _FIRST_PERSON.isdisjoint(tokens(text)))


def _is_one_sentence(_: Example, text: str) -> float:
    return float(len(sentences(text)) == 1)


def _short_sentences(_: Example, text: str) -> float:
    unit = unit_of([text])
    return fmean([length(own, unit) <= SHORT_SENTENCE[unit] for own in sentences(text)] or [0])


class Attribute(NamedTuple):
    order: str
    """One with `{length}` in it is a wording of the length's order."""
    measure: Callable[[Example, str], float]
    least: float
    """The references' mean from which they are said to have it."""


ATTRIBUTES = (
    Attribute("Keep the input's own wording.", copy_rate, 0.5),
    Attribute("Speak in the first person.", _speaks_for_itself, 0.4),
    # A model that overshoots writes either more sentences than the references, or longer ones.
    Attribute("Answer in one sentence of at most {length}.", _is_one_sentence, 0.8),
    Attribute("Use short, plain words.", _short_sentences, 0.6),
)


def missed_attributes(
    rows: Sequence[Example], answers: Sequence[tuple[Example, str]]
) -> tuple[str, ...]:
    """The orders for what the references have and the model's answers lack."""
    orders = []
    for order, measure, least in ATTRIBUTES:
        wanted = fmean(measure(row, row.references[0]) for row in rows)
        if wanted >= least and wanted - fmean(starmap(measure, answers)) >= LEAST_GAP:
            orders.append(order)
    return tuple(orders)


def contradicts(row: Example, order: str) -> bool:
    """Whether the order is an attribute's, and this row's reference lacks that."""
    return any(
        order == own.order and own.measure(row, row.references[0]) < own.least for own in ATTRIBUTES
    )
