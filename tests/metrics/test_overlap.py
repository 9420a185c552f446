import math
import statistics
import string
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rouge_score.rouge_scorer import RougeScorer
from running import run

from lm_eval_longguide.metrics.overlap import bleu_1, chrf, rouge_l
from lm_eval_longguide.metrics.paired import standard_error

pieces = st.sampled_from(["running", "Runs", "the", "it's", "a_b", "1,000", " ", "\n"])
ascii_text = st.lists(pieces | st.text(string.printable, max_size=4)).map("".join)


@given(ascii_text, ascii_text)
def test_rouge_equals_the_packages_own_on_ascii(answer, reference):
    theirs = RougeScorer(["rougeL"], use_stemmer=True).score(reference, answer)["rougeL"]
    assert rouge_l(answer, [reference]) == pytest.approx(100 * theirs.fmeasure)


@pytest.mark.parametrize("score", [rouge_l, bleu_1, chrf])
@pytest.mark.parametrize(
    "text", ["猫が窓の外を見ている", "Příliš žluťoučký kůň", "แมวมองออกไป", "Кошка спит"]
)
def test_any_script_scores_full_marks_against_itself_and_nothing_when_empty(score, text):
    assert score(text, [text]) == pytest.approx(100)
    assert score("", [text]) == 0


@pytest.mark.parametrize("score", [rouge_l, bleu_1, chrf])
def test_japanese_ignores_spaces_and_the_best_reference_counts(score):
    assert score("猫が窓の外を見ている", ["猫が 窓の外を 見ている"]) == pytest.approx(100)
    references = ["A dog barks.", "Rain falls.", "The cat sleeps here.", "Birds sing."]
    assert score(references[2], references) == pytest.approx(100)
    assert score("Zzz qqq", references) < 5


def test_exact_values():
    assert rouge_l("cats sat down", ["the cat sat"]) == pytest.approx(200 / 3)
    assert rouge_l("猫が走る", ["猫が寝る"]) == pytest.approx(75)
    assert bleu_1("the cat", ["the cat sat down"]) == pytest.approx(100 * math.exp(-1))


@given(st.lists(st.floats(0, 100), min_size=2, max_size=20), st.integers(1, 4))
def test_repeating_rows_within_their_group_adds_no_certainty(values, copies):
    plain = statistics.stdev(values) / math.sqrt(len(values))
    groups = list(range(len(values))) * copies
    assert standard_error(values * copies, groups) == pytest.approx(plain, abs=1e-9)
    assert standard_error(values, [0] * len(values)) is None


def test_counting_and_scoring_need_no_network_and_no_nltk_data(tmp_path):
    program = """
import sys
def refuse(event, _):
    if event in ("socket.connect", "socket.getaddrinfo"):
        raise SystemExit(event)
sys.addaudithook(refuse)
import nltk
nltk.data.path.clear()
import lm_eval_longguide.harness.task
from lm_eval_longguide.metrics.overlap import rouge_l
from lm_eval_longguide.core.text import sentences
print(len(sentences("Cats run. Dogs too.")), rouge_l("cats", ["cat"]))
"""
    assert run([sys.executable, "-c", program], tmp_path).stdout == "2 100.0\n"
