"""ROUGE-L, BLEU-1 and chrF of one answer, from 0 to 100, in any script."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any

from rapidfuzz.distance import LCSseq

from lm_eval_longguide.core.text import tokens, unit_of


@cache
def _stemmer() -> Any:
    # NLTK takes seconds to import, and the first model call need not wait for that.
    from nltk.stem.porter import PorterStemmer

    return PorterStemmer()


@cache
def _sacrebleu() -> dict[str, Any]:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    return {
        "words": BLEU(max_ngram_order=1, effective_order=True, tokenize="13a"),
        "characters": BLEU(max_ngram_order=1, effective_order=True, tokenize="char"),
        "chrf": CHRF(),
    }


@lru_cache(maxsize=2**17)
def _stem(token: str) -> str:
    # As in rouge-score, short words stay whole. The stemmer knows English alone.
    return str(_stemmer().stem(token)) if len(token) > 3 and token.isascii() else token


def stems(text: str) -> list[str]:
    """Equals rouge-score's tokenizer on ASCII, and keeps the letters that it throws away."""
    return [_stem(token) for token in tokens(unicodedata.normalize("NFC", text).lower())]


def rouge_l(answer: str, references: Sequence[str]) -> float:
    """rouge-score's F1, which spends most of a report's time on its own table of subsequences."""
    own = stems(answer)
    return max(
        200 * LCSseq.similarity(own, other) / max(1, len(own) + len(other))
        for other in map(stems, references)
    )


def bleu_1(answer: str, references: Sequence[str]) -> float:
    return min(
        100.0, float(_sacrebleu()[unit_of(references)].sentence_score(answer, references).score)
    )


def chrf(answer: str, references: Sequence[str]) -> float:
    return float(_sacrebleu()["chrf"].sentence_score(answer, references).score)
