"""Thinking, silence, refusals and replies that cannot be read."""

import pytest
from running import ScriptedLM, evaluate, own_set, record
from scripted import DEMO_CALLS, METRICS, TEST, TRAIN, Http, Script, openai_choice, step_of

from lm_eval_longguide.core.errors import GuidelineError, ModelError

NONE = "demo_longguide_none"


@pytest.mark.parametrize(
    ("reply", "scored"),
    [
        ("Here is the summary:\n\nAmy left.", "Here is the summary:\n\nAmy left."),
        ("<think>a\n\nb</think>Amy left.", "Amy left."),
    ],
)
def test_the_scored_answer(server, tmp_path, reply, scored):
    server.script.replies["answer"] = reply
    results = evaluate(server, [own_set(tmp_path, [("a", "b")], [("c", "Amy left.")], "none")])
    (sample,) = results["samples"]["own_none"]
    assert (sample["resps"], sample["filtered_resps"]) == ([[reply]], [scored])
    assert (sample["rougeL"] == 100) == (scored == "Amy left.")


def test_thinking_is_not_learned_from(server):
    thought = (
        "<think>Top 5: Creativity, Diversity\n- Accuracy: 1\n- Brevity: Think it all over.</think>"
    )
    plain = record(evaluate(server))["learned"]
    server.script.replies["all"] = lambda prompt, seed: thought + server.script.tidy(prompt, seed)
    assert record(evaluate(server))["learned"] == plain


def test_thinking_that_the_template_opened_and_the_cap_ended_is_no_answer():
    class Thinker(ScriptedLM):
        def apply_chat_template(self, chat_history, add_generation_prompt=True):
            return super().apply_chat_template(chat_history) + "<think>\n"

    replies = iter(["hmm " * 128, "hmm</think>Done."])
    lm = Thinker(Script(replies={"all": lambda *_: next(replies)}), max_length=2048)
    results = evaluate(lm, NONE, limit=2, apply_chat_template=True)
    assert [sample["filtered_resps"] for sample in results["samples"][NONE]] == [[""], ["Done."]]


@pytest.mark.parametrize("connections", [1, 4])
def test_odd_answers_are_counted_and_named(server, logged, connections):
    odd = [
        None,
        " ",
        Http(openai_choice(None, refusal="No.")),
        "I'm sorry, but I can't help with that.",
        Http(openai_choice("Replaced the", "length")),
    ]
    by_report = dict(zip((row["report"] for row in TEST), odd, strict=False))
    server.script.replies["answer"] = lambda prompt, _: next(
        (reply for report, reply in by_report.items() if report in prompt), "Fine."
    )
    results = evaluate(server, NONE, model_args={"num_concurrent": connections})
    counts = {"total": 12, "null": 1, "empty": 1, "refused": 2, "cut_off": 1, "unanswered": 2}
    assert record(results, NONE)["answers"] == counts
    assert "of 12 answers, 1 cut off, 1 empty, 1 null, 2 refused" in logged()


@pytest.mark.parametrize("task", ["demo_longguide", "demo_longguide_mg", NONE])
@pytest.mark.parametrize(
    "reply", [None, "", "<think>and so on", Http(openai_choice(None, "length"))]
)
def test_nothing_but_empty_replies_is_an_error_that_names_the_cap(server, home, task, reply):
    server.script.replies["all"] = reply
    with pytest.raises(ModelError, match="max_gen_toks"):
        evaluate(server, task)
    assert len(server.requests) < 50
    assert not list(home.glob("guidelines/*/*"))


def test_a_raised_cap_reaches_learning_too(server):
    evaluate(server, gen_kwargs={"max_new_tokens": 4096, "top_p": 0.5}, limit=1)
    assert {(request["max_tokens"], request["top_p"]) for request in server.requests} == {
        (4096, 0.5)
    }


def test_a_local_backends_none_is_a_null_reply():
    script = Script(
        replies={"answer": lambda prompt, _: None if TEST[0]["report"] in prompt else "a"}
    )
    assert record(evaluate(ScriptedLM(script), NONE), NONE)["answers"]["null"] == 1


@pytest.mark.parametrize(
    ("step", "extra"), [("select", 5), ("define", 1), ("write", 1), ("score", 8)]
)
def test_an_unread_reply_is_asked_once_more_and_most_go_simple_at_once(server, step, extra):
    server.script.replies[step] = "What a nice day."
    learned = record(evaluate(server, limit=1))
    assert learned["calls"] == DEMO_CALLS + extra
    assert len(server.prompts(step)) == extra
    assert len(learned["learned"]["mg"]) == len(METRICS)


def test_a_row_with_no_readable_score_gets_no_score(server):
    def rate(prompt, _):
        return (
            "Clarity: 100" if TRAIN[0]["entry"] in prompt else "\n".join(f"{m}: 2" for m in METRICS)
        )

    server.script.replies |= {"score": rate, "score_simply": rate}
    learned = record(evaluate(server, limit=1))["learned"]
    assert {(m["score"], m["rows_scored"]) for m in learned["evidence"]["metrics"]} == {(2, 11)}
    assert learned["provenance"]["replies"]["unread"] == 3
    assert "should have low clarity" in server.prompts("write")[0]


@pytest.mark.parametrize(("step", "number"), [("select", 1), ("score", 2), ("write", 3)])
def test_without_an_mg_the_choice_is_among_the_others_and_the_mg_arm_fails(logged, step, number):
    script = Script("ocg", replies=dict.fromkeys([step, f"{step}_simply"], "What a nice day."))
    learned = record(evaluate(ScriptedLM(script)))
    assert (learned["selected"], list(learned["training_scores"])) == ("ocg", ["none", "ocg"])
    assert learned["learned"]["mg"] == []
    assert f"no metric guideline, because no reply in step {number}" in logged()
    lm = ScriptedLM(script)
    with pytest.raises(GuidelineError, match=f"step {number}"):
        evaluate(lm, "demo_longguide_ablation")
    assert "answer" not in map(step_of, lm.prompts)


def test_a_line_that_the_cap_broke_off_is_not_kept(server):
    broken = Http(
        openai_choice("- Accuracy: Keep to the facts.\n- Brevity: Do not be too", "length")
    )
    server.script.replies |= {"write": broken, "write_simply": broken}
    assert record(evaluate(server, limit=1))["learned"]["mg"] == ["- Accuracy: Keep to the facts."]


def test_an_echo_of_our_prompt_is_no_guideline():
    echo = dict.fromkeys(["write", "write_simply"], lambda prompt, _: prompt)
    assert record(evaluate(ScriptedLM(Script(replies=echo)), limit=1))["learned"]["mg"] == []


def test_a_prompt_that_the_server_rejects_counts_as_refused(server, logged):
    def filtered(prompt, seed):
        rejected = TRAIN[0]["report"] in prompt and step_of(prompt).startswith("score")
        return Http({"error": {}}, 400) if rejected else server.script.tidy(prompt, seed)

    server.script.replies["all"] = filtered
    learned = record(evaluate(server, limit=1, model_args={"max_retries": 1}))["learned"]
    assert {metric["rows_scored"] for metric in learned["evidence"]["metrics"]} == {11}
    assert learned["provenance"]["replies"]["refused"] == 6
    assert "refused" in logged()
    assert len(server.requests) <= DEMO_CALLS + 3 + 2 + 1


def test_a_server_that_rejects_every_prompt_ends_the_run(server):
    server.script.replies["all"] = Http({"error": {}}, 400)
    with pytest.raises(ModelError, match="HTTP 400"):
        evaluate(server, model_args={"max_retries": 1})
    assert len(server.requests) <= 8


def test_stored_silence_does_not_outlive_its_cause(server):
    server.script.replies["all"] = ""
    with pytest.raises(ModelError):
        evaluate(server)
    server.script.replies.clear()
    assert record(evaluate(server, settings={"reuse": True}, limit=1))["calls"] == DEMO_CALLS
