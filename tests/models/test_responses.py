"""What servers and models write, and what we take for the answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scripted import openai_choice

from lm_eval_longguide.models.failures import CallError, error_in
from lm_eval_longguide.models.responses import read_response
from lm_eval_longguide.models.thinking import read_reply

MARKS = [
    ("<think>", "</think>"),
    ("<Thought>", "</Thought>"),
    ("<reasoning>", "</reasoning>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|channel|>final<|message|>"),
]
PLAIN = st.text("abc .\n", max_size=30)


@pytest.mark.parametrize(("opening", "closing"), MARKS)
@given(thought=PLAIN, answer=PLAIN.map(str.strip).filter(bool))
def test_thinking_under_any_mark_is_no_part_of_the_answer(opening, closing, thought, answer):
    assert read_reply(f"{opening}{thought}{closing}{answer}").text == answer
    assert read_reply(f"{thought}{closing}\n{answer}").text == answer
    cut = read_reply(f"{opening}{thought}")
    assert (cut.text, cut.flaw) == ("", "cut_off")


def test_a_mark_that_the_settings_name_also_where_the_cap_cuts_it_off():
    assert read_reply("Hmm. [ANSWER] Amy left.", end_mark="[ANSWER]").text == "Amy left."
    assert read_reply("Hmm, and then", "cut_off", end_mark="[ANSWER]").text == ""
    assert read_reply("Hmm. [ANSWER] Amy", "cut_off", end_mark="[ANSWER]").text == "Amy"


def test_an_element_of_an_answer_is_not_thinking():
    answer = "<result><reasoning>It is late.</reasoning><label>no</label></result>"
    assert read_reply(answer).text == answer
    assert read_reply("[Reasoning] The court held.").text == "[Reasoning] The court held."


def test_content_in_parts_is_its_text():
    parts = [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": "Amy left."}]
    assert read_response(openai_choice(parts)).text == "Amy left."


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_tokens": 9, "completion_tokens": 2}, (9, 2)),
        ({"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 50}, (9, 41)),
        ({"input_tokens": 9, "cache_read_input_tokens": 100, "output_tokens": 2}, (109, 2)),
        ({"prompt_tokens": 0, "completion_tokens": 0}, None),
        (None, None),
    ],
)
def test_usage_is_what_the_server_bills(usage, counted):
    assert read_response(openai_choice("Yes.") | {"usage": usage}).usage == counted


NAMES = "choices message content text error type usage finish_reason refusal code prompt_tokens"
JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(["text", "length", "error", ""]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES.split()), inner)
    ),
)


@given(JSON)
def test_any_body_is_a_reply_or_a_failure(body):
    try:
        text = read_response(body).text
    except CallError as error:
        text = error.words
    assert isinstance(text, str | None)


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"retry-after": "10"}, 10),
        ({"retry-after": "10", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"retry-after": "soon"}, None),
    ],
)
def test_the_wait_that_a_server_asks_for(headers, wait):
    assert error_in(429, {}, headers).wait == wait
