"""Properties of the references that code can count, each said as one short order."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.orders import LengthRule, Plus
from lm_eval_longguide.text import sentences, tokens, words

LEAST_GAP = 0.15
"""By which the model's answers must fall short. An order that is not needed can only distract."""
SHORT_SENTENCE_WORDS = 14
_FIRST_PERSON = {"i", "me", "my", "we", "our"}


def copy_rate(row: Example, text: str) -> float:
    """The share of the text's pairs of words that stand in the input."""
    given, own = set(pairwise(tokens(row.input.lower()))), list(pairwise(tokens(text.lower())))
    return fmean(pair in given for pair in own) if own else 0.0


def _speaks_for_itself(_: Example, text: str) -> float:
    return float(not _FIRST_PERSON.isdisjoint(tokens(text.lower())))


def _is_one_sentence(_: Example, text: str) -> float:
    return float(len(sentences(text)) == 1)


def _short_sentences(_: Example, text: str) -> float:
    return fmean([len(words(own)) <= SHORT_SENTENCE_WORDS for own in sentences(text)] or [0])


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


def with_orders(orders: Sequence[str], rule: LengthRule) -> Plus:
    wording = next((order for order in orders if "{length}" in order), rule.order)
    others = tuple(order for order in orders if order != wording)
    return Plus(orders=others, length=rule.model_copy(update={"order": wording}))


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
