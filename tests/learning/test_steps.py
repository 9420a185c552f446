import json
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st
from running import evaluate, record
from scripted import METRICS, TRAIN

from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.methods.paper.mg import self_consistent
from lm_eval_longguide.methods.paper.ocg import measure, write_output_constraints
from lm_eval_longguide.methods.prompts import METRIC_POOL


def test_step_1_shows_five_batches_of_five_and_keeps_the_sorted_union(server):
    picks = iter(["Fluency, Clarity"] * 4 + ["Clarity, Accuracy"])
    server.script.replies["select"] = lambda *_: f"Top 5: {next(picks)}"
    metrics = record(evaluate(server, limit=1))["learned"]["evidence"]["metrics"]
    assert [metric["name"] for metric in metrics] == ["Accuracy", "Clarity", "Fluency"]
    assert len(set(METRIC_POOL)) == 27
    assert len(set(server.prompts("select"))) == 5
    for prompt in server.prompts("select"):
        assert sum(row["entry"] in prompt for row in TRAIN) == 5
        assert all(name in prompt for name in METRIC_POOL)


def test_step_2_takes_each_rows_majority_or_median_and_then_the_mean(server):
    def rate(prompt, seed):
        draws = (5, 5, 1) if TRAIN[0]["entry"] in prompt else (1, 2, 5)
        return json.dumps(dict.fromkeys(METRICS, draws[seed - 1234]))

    server.script.replies["score"] = rate
    metrics = record(evaluate(server, limit=1))["learned"]["evidence"]["metrics"]
    assert {metric["score"] for metric in metrics} == {(5 + 11 * 2) / 12}
    assert all("Clarity: How much clarity there is." in p for p in server.prompts("score"))
    assert "Clarity 2.2" in server.prompts("write")[0]


@given(st.lists(st.integers(1, 5), min_size=1, max_size=3))
def test_self_consistency_of_up_to_three_draws_equals_their_median(draws):
    assert self_consistent(draws) == median(draws)


@pytest.mark.parametrize(
    ("references", "ocg"),
    [
        (
            ["Amy left.", "Amy left , at last . She is home .", "One.\nTwo\nThree."],
            "from 1 to 3 sentences and from 2 to 7 words with an average of 4 words and "
            "2 sentences.",
        ),
        (
            ["猫がいる。", "犬も 窓の外に いる。"],
            "from 1 to 1 sentences and from 4 to 8 characters with an average of 6 characters and "
            "1 sentences.",
        ),
    ],
)
def test_step_4_is_the_sentence_of_algorithm_1(references, ocg):
    lengths = measure([Example("", (reference,)) for reference in references])
    assert write_output_constraints(lengths) == f"The response must have {ocg}"
