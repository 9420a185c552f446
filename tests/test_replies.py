import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lm_eval_longguide.core.model import Reply
from lm_eval_longguide.core.replies import read_lines, read_scores, read_selection
from lm_eval_longguide.methods.prompts import METRIC_POOL
from lm_eval_longguide.models.thinking import read_reply

NAMES = ["Clarity", "Semantic Coverage", "Non-repetitiveness"]
FIVE = ["Clarity", "Brevity", "Fluency", "Respect of Chronology", "Accuracy"]
some_names = st.lists(st.sampled_from(METRIC_POOL), min_size=2, max_size=5, unique=True)


def numbered(names, after=""):
    return "\n".join(f"{n}. {name}{after}" for n, name in enumerate(names, 1))


@pytest.mark.parametrize(
    "reply",
    [
        f"Creativity and Diversity matter little.\n\n**Top 5:** {', '.join(FIVE)}.",
        json.dumps(FIVE),
        f"```json\n{json.dumps({'metrics': FIVE}, indent=2)}\n```",
        json.dumps({"reasoning": "Creativity is of no use.", "top_5": FIVE}),
        ", ".join(FIVE).lower(),
        "Top 5:\n" + numbered(FIVE, ": it helps readability and coherence"),
        "\n".join(f"- **{name}** - good for engagement" for name in FIVE),
        f"I weigh these:\n{numbered(METRIC_POOL[10:18])}\nSo I choose:\n{numbered(FIVE)}",
        f"Top 5: {', '.join(FIVE)}\n\nRelevance is a runner-up.",
        f"Top 5: Humour, {', '.join(FIVE)}, Relevance",
    ],
)
def test_a_selection_is_read_in_any_form(reply):
    assert read_selection(reply, METRIC_POOL) == FIVE


@pytest.mark.parametrize(
    "reply",
    ["", "Top 5: Humour, Inaccuracy", ", ".join(METRIC_POOL), f"Top 5:\n{numbered(METRIC_POOL)}"],
)
def test_no_choice_is_read_into_an_echo_or_a_foreign_metric(reply):
    assert read_selection(reply, METRIC_POOL) == []


@pytest.mark.parametrize(
    "reply",
    [
        "Clarity: 4",
        "clarity = 4",
        "CLARITY: 4/5",
        "**Clarity**: 4",
        "**Clarity:** **4** out of 5",
        "1. Clarity - 4 (quite clear)",
        "Clarity (1-5): 4",
        "Clarity (4/5): quite clear",
        "Clarity score: 4.",
        "| Clarity | 4 | clear |",
        "### Clarity\n4",
        "Clarity: both of its 2 sentences are clear. Score: 4",
        "Clarity: it is clear, so 4/5",
        '{"Clarity": 4,}',
        '{"clarity": "4/5"}',
        "{'Clarity': 4}",
        'Sure:\n```json\n{"scores": {"Clarity": 4.0}}\n```',
        '{"Clarity": {"reason": "It has 2 parts", "score": 4}}',
        '[{"metric": "Clarity", "score": 4}]',
        "Humour: 2\r\nClarity: 4\r\n",
    ],
)
def test_a_score_is_read_in_any_form(reply):
    assert read_scores(reply, NAMES) == {"Clarity": 4}


@pytest.mark.parametrize(
    "reply",
    [
        *(f"Clarity: {text}" for text in ("100", "0", "6", "-3", "4/10", "4%", "1-5", "1 to 5")),
        *(f"Clarity: {text}" for text in ("?/5", "N/A", "it has 2 sentences", "1,000", "5.5")),
        "Clarity: 2 sentences are unclear",
        "Humour: 4",
        "5",
        "1. Clarity\n2. Humour",
        "Clarity: good\nHumour: 4/5",
        '{"Clarity": true}',
        '{"Clarity": null, "Humour": 3}',
    ],
)
def test_what_is_no_score_from_1_to_5_is_not_accepted(reply):
    assert read_scores(reply, NAMES) == {}


@given(
    st.dictionaries(st.sampled_from(METRIC_POOL), st.integers(-2, 12), min_size=1),
    st.sampled_from(["{}: {}", "- **{}**: {}/5", '"{}": {}', "{} = {}"]),
    st.sampled_from(["\n", "\n\n", ", ", "; "]),
    st.sampled_from([str, str.lower, str.upper]),
)
def test_exactly_the_scores_on_the_scale_are_read(scores, form, separator, case):
    reply = case(separator.join(form.format(*entry) for entry in scores.items()))
    assert read_scores(reply, METRIC_POOL) == {k: v for k, v in scores.items() if 1 <= v <= 5}


@given(
    some_names,
    st.sampled_from(["- {}: {}", "1. **{}:** {}", "{} - {}", "### {}\n{}", '  "{}": "{}",']),
    st.sampled_from(["\n", "\n\n", "\r\n"]),
)
def test_every_metrics_line_is_kept(names, form, separator):
    lines = {name: f"Mind {name}, clarity: and all that." for name in names}
    body = separator.join(form.format(*entry) for entry in lines.items())
    assert read_lines(f"Here you are:\n\n{body}\n\nI hope that helps!", METRIC_POOL) == lines


def test_lines_come_from_json_too_and_a_blank_left_open_is_no_line():
    assert read_lines(json.dumps({"Clarity": 'Say "yes" or “no” plainly.'}), NAMES) == {
        "Clarity": 'Say "yes" or “no” plainly.'
    }
    echo = "- Clarity: The output should have low clarity, meaning ...\n- Semantic Coverage: 100%"
    assert read_lines(echo, NAMES) == {}
    assert read_lines("- Clarity:\n- Humour: Be funny at all times.", NAMES) == {}


@given(
    st.lists(
        st.sampled_from([*NAMES, *'{}[]":,-*/|\n 145', "Top 5:", "score"]) | st.text(max_size=3)
    ).map("".join)
)
def test_any_text_gives_only_what_was_asked_for(reply):
    assert set(read_selection(reply, NAMES)) <= set(NAMES)
    assert all(name in NAMES and 1 <= s <= 5 for name, s in read_scores(reply, NAMES).items())
    assert all("\n" not in line for line in read_lines(reply, NAMES).values())


@pytest.mark.parametrize(
    ("raw", "reply"),
    [
        ("<think>a\n\nb</think>Amy left.", Reply("Amy left.")),
        ("a\n\nb</think>\n\nAmy left.", Reply("Amy left.")),
        ("[THINK]a[/THINK]Amy left.", Reply("Amy left.")),
        ("<|channel|>analysis<|message|>a<|channel|>final<|message|>Amy left.", Reply("Amy left.")),
        ("\n<think>a", Reply("", "cut_off")),
        ("<think>a</think>", Reply("", "empty")),
        (None, Reply("", "null")),
        ("I cannot assist with this.", Reply("I cannot assist with this.", "refused")),
        ("I'm sorry, I can't come tonight.", Reply("I'm sorry, I can't come tonight.")),
        ("Nice \ud83d", Reply("Nice ?")),
    ],
)
def test_a_raw_reply(raw, reply):
    assert read_reply(raw) == reply
