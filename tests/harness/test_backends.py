"""The harness's API classes against loopback servers: decoding, errors, keys and cost."""

import json
import logging
import socket
import traceback
from collections import Counter
from itertools import count

import pytest
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.openai_completions import LocalChatCompletion
from running import ScriptedLM, evaluate, record
from scripted import DEMO_CALLS, TEST, Http, Script, anthropic_message, openai_choice, step_of

from lm_eval_longguide.core.errors import BudgetError, ModelError, SettingsError, StoreError

SECRET = "sk-do-not-leak"
CHAT_APIS = ["local-chat-completions", "openai-chat-completions", "anthropic-chat", "litellm"]


@pytest.fixture
def through(server, monkeypatch):
    """Runs a task through one of the harness's chat classes, aimed at the scripted server."""
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("ANTHROPIC_API_KEY", SECRET)
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)

    def run(backend, task="demo_longguide", options=None, **more):
        own = {
            "anthropic-chat": {"base_url": f"{server.url}/messages"},
            "litellm": {"model": "openai/m"},
        }
        arguments = server.model_args(**own.get(backend, {}) | more)
        return evaluate(backend, task, None, arguments, apply_chat_template=True, **options or {})

    return run


@pytest.mark.parametrize("connections", [1, 4])
@pytest.mark.parametrize("backend", CHAT_APIS)
def test_every_chat_api_learns_and_keeps_the_key_out(
    through, server, home, logged, backend, connections
):
    results = through(backend, num_concurrent=connections)
    assert (record(results)["selected"], record(results)["calls"]) == ("mg_ocg", DEMO_CALLS)
    assert results["results"]["demo_longguide"]["rougeL,none"] == 100
    assert all(SECRET in key for key in server.keys)
    stored = [path.read_text() for path in home.rglob("*.json*")]
    assert SECRET not in json.dumps([results["configs"], stored, logged()], default=str)


def test_a_key_in_the_url_or_a_header_is_not_published(server, home, logged):
    arguments = {"base_url": f"{server.url}/chat/completions?key={SECRET}", "header": {"K": SECRET}}
    results = evaluate(server, model_args=arguments, limit=1)
    stored = [[str(path), path.read_text()] for path in home.rglob("*.json*")]
    assert SECRET not in json.dumps([results["configs"], stored, logged()], default=str)


def test_the_three_draws_differ_in_seed_and_answers_are_greedy(server):
    evaluate(server, limit=1)
    scoring = [request for request in server.requests if step_of(request["text"]) == "score"]
    assert len({(request["text"], request["seed"]) for request in scoring}) == 36
    assert Counter(request["temperature"] for request in server.requests) == {0.7: 36, 0: 56}
    assert server.requests[-1]["seed"] == 1234


def test_a_five_in_the_name_changes_no_decoding(through, server):
    results = through("openai-chat-completions", "demo_longguide_none", model="gpt-3.5-turbo")
    assert record(results, "demo_longguide_none")["decoding"]["greedy"]
    sent = {(own["model"], own["temperature"], bool(own["stop"])) for own in server.requests}
    assert sent == {("gpt-3.5-turbo", 0, True)}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("backend", CHAT_APIS)
def test_refused_parameters_are_dropped_or_respelled_once(through, server, backend, named):
    def picky(prompt, seed):
        for name in {"stop", "stop_sequences", "temperature", "max_tokens"} & {
            *server.current.body
        }:
            error = {
                "message": f"Unsupported parameter: '{name}' is not supported with this model."
            }
            return Http({"error": error | ({"param": name} if named else {})}, 400)
        return "Done.\nAnd more."

    server.script.replies["all"] = picky
    task, options = "demo_longguide_none", {"gen_kwargs": {"until": ["\nAnd"]}}
    for _ in range(2):  # The second run has nothing but the store to tell it.
        results = through(backend, task, options, num_concurrent=1)
        decoding = record(results, task)["decoding"]
        assert (decoding["greedy"], decoding["temperature"]) == (False, None)
        assert {"temperature", "stop_sequences" if "anth" in backend else "stop"} <= {
            *decoding["adapted"]
        }
        assert {sample["filtered_resps"][0] for sample in results["samples"][task]} == {"Done."}
    assert server.requests[-1]["max_completion_tokens"] == decoding["max_tokens"] == 128
    assert len(server.requests) <= len(TEST) + 2 * 3 + 3


def test_litellm_drops_nothing_unseen_and_goes_to_the_address_given(through, server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    results = through("litellm", "demo_longguide_none", model="openai/o3-mini")
    decoding = record(results, "demo_longguide_none")["decoding"]
    assert (len(server.requests), "temperature" in server.requests[0]) == (len(TEST), False)
    assert (decoding["greedy"], decoding["temperature"]) == (False, None)


def test_a_backend_that_sends_in_its_own_way_is_left_to_it(server):
    class Own(LocalChatCompletion):
        def model_call(self, messages, **options):
            return openai_choice(f"Seed {self._seed}.")

    lm, task = Own(**server.model_args()), "demo_longguide_none"
    results = evaluate(lm, task, apply_chat_template=True)
    assert {sample["filtered_resps"][0] for sample in results["samples"][task]} == {"Seed 1234."}
    assert not server.requests


def test_gen_kwargs_reach_step_five_and_the_test_alike(server):
    results = evaluate(server, gen_kwargs="temperature=0.3,max_gen_toks=20", limit=1)
    answers = [request for request in server.requests if step_of(request["text"]) == "answer"]
    assert {(request["temperature"], request["max_tokens"]) for request in answers} == {(0.3, 20)}
    assert record(results)["decoding"] == {"greedy": False, "temperature": 0.3, "max_tokens": 20}


@pytest.mark.parametrize("until", [[], ["\n"]])
def test_anthropic_always_gets_a_stop_that_it_takes(through, server, until):
    through("anthropic-chat", "demo_longguide_none", {"gen_kwargs": {"until": until}})
    assert len(server.requests) == len(TEST)


def test_anthropics_blocks_make_one_reply_each(through, server):
    def text(words):
        return {"type": "text", "text": words}

    replies = [
        anthropic_message([{"type": "thinking", "thinking": "Hmm."}, text("One "), text("two.")]),
        anthropic_message([]),
        anthropic_message([], "refusal"),
        anthropic_message([text("Cut")], "max_tokens"),
    ]
    by_report = dict(zip((row["report"] for row in TEST), replies, strict=False))
    server.script.replies["all"] = lambda p, _: next(
        Http(v) for k, v in by_report.items() if k in p
    )
    results = through("anthropic-chat", "demo_longguide_none", {"limit": 4})
    samples = results["samples"]["demo_longguide_none"]
    assert [sample["filtered_resps"][0] for sample in samples] == ["One two.", "", "", "Cut"]
    counts = record(results, "demo_longguide_none")["answers"]
    assert (counts["empty"], counts["refused"], counts["cut_off"]) == (1, 1, 1)


@pytest.mark.parametrize("task", ["demo_longguide", "demo_longguide_none"])
@pytest.mark.parametrize("backend", CHAT_APIS)
def test_a_wrong_key_fails_after_a_few_requests(through, server, home, backend, task):
    server.script.replies["all"] = Http({"error": {"message": f"Incorrect key {SECRET}"}}, 401)
    with pytest.raises(ModelError, match=r"HTTP 401.*API key") as caught:
        through(backend, task, max_retries=1)
    assert len(server.requests) <= 5
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert not list(home.glob("guidelines/*/*"))


@pytest.mark.parametrize("connections", [1, 4])
@pytest.mark.parametrize("backend", CHAT_APIS)
def test_a_key_that_the_server_quotes_reaches_no_log(
    through, server, caplog, capfd, backend, connections
):
    server.script.replies["all"] = Http({"error": {"message": f"Incorrect key {SECRET}"}}, 401)
    logging.getLogger("lm_eval").addHandler(caplog.handler)
    with pytest.raises(ModelError, match=r"Incorrect key \[hidden\]"):
        through(backend, max_retries=1, num_concurrent=connections)
    logging.getLogger("lm_eval").removeHandler(caplog.handler)
    assert SECRET not in caplog.text + "".join(capfd.readouterr())


@pytest.mark.parametrize("connections", [1, 4])
def test_a_dead_server_is_named(through, connections):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{reserved.getsockname()[1]}/v1/chat/completions"
        with pytest.raises(ModelError, match="gave no answer"):
            through(
                "local-chat-completions", base_url=url, max_retries=1, num_concurrent=connections
            )


@pytest.mark.parametrize(
    ("backend", "status"), [(CHAT_APIS[1], 429), (CHAT_APIS[2], 529), ("litellm", 500)]
)
def test_passing_errors_are_tried_again(through, server, backend, status):
    numbers = count()
    server.script.replies["all"] = lambda prompt, seed: (
        Http({"error": {"message": "Later"}}, status)
        if next(numbers) == 20
        else server.script.tidy(prompt, seed)
    )
    assert record(through(backend))["calls"] == DEMO_CALLS
    assert len(server.requests) == DEMO_CALLS + len(TEST) + 1


def test_a_chat_api_without_the_template_is_refused(server):
    with pytest.raises(SettingsError, match="--apply_chat_template"):
        evaluate(server, apply_chat_template=False)
    assert not server.requests


def test_the_harnesss_cache_gives_a_second_model_nothing_of_the_first(server, tmp_path):
    def score(name):
        cache, task = str(tmp_path / "cache"), "demo_longguide_ocg"
        results = evaluate(server, task, model_args={"model": name}, use_cache=cache)
        return results["results"][task]["rougeL,none"]

    first, server.script.winner = score("a"), "ocg"
    assert first < score("b") == 100


def test_a_plan_over_the_cap_is_refused_before_the_first_call(server):
    with pytest.raises(BudgetError, match=f"needs {DEMO_CALLS} calls"):
        evaluate(server, "demo_longguide_none,demo_longguide", {"max_calls": DEMO_CALLS - 1})
    assert not server.requests


@pytest.mark.parametrize("spare", [0, 3])
def test_second_tries_stay_within_the_cap_and_starve_no_step(server, spare):
    server.script.replies["score"] = "What a nice day."
    learned = record(evaluate(server, settings={"max_calls": DEMO_CALLS + spare}, limit=1))
    assert learned["calls"] == len(server.requests) - 1 == DEMO_CALLS + spare
    assert learned["learned"]["provenance"]["replies"]["second_tries_over_budget"] == 8 - spare
    assert learned["selected"] == "mg_ocg"


def test_chunks_keep_a_batch_full():
    lm = ScriptedLM(batch_size=8)
    evaluate(lm, limit=1)
    assert lm.chunks[-3:] == [8, 8, 1]


def test_an_output_folder_that_cannot_be_made_is_refused_first(server, tmp_path):
    (tmp_path / "file").touch()
    tracker = EvaluationTracker(output_path=str(tmp_path / "file" / "results"))
    with pytest.raises(StoreError, match="--output_path"):
        evaluate(server, evaluation_tracker=tracker)
    assert not server.requests


def test_vllm_gets_a_seed_for_each_draw_and_others_get_none():
    vllm, other = type("VLLM", (ScriptedLM,), {})(batch_size="auto"), ScriptedLM()
    for lm in (vllm, other):
        evaluate(lm, limit=1)
    assert {kwargs["seed"] for _, kwargs in vllm.calls if kwargs["do_sample"]} == {0, 1, 2}
    assert not any("seed" in kwargs for _, kwargs in other.calls)


def test_gguf_is_not_said_to_have_a_cap_or_to_sample(logged):
    lm = type("GGUFLM", (ScriptedLM,), {})(Script())
    decoding = record(evaluate(lm, gen_kwargs="temperature=0.5", limit=1))["decoding"]
    assert decoding == {"greedy": True, "temperature": 0, "max_tokens": None}
    assert "gguf ignores" in logged()


def test_a_seed_in_gen_kwargs_leaves_three_draws(server):
    evaluate(server, "demo_longguide_mg", gen_kwargs={"seed": 7}, limit=1)
    assert {r["seed"] for r in server.requests if r["temperature"]} == {7, 8, 9}


def test_other_decoding_is_on_record_and_no_header_is():
    given = {"num_beams": 4, "extra_headers": {"key": "sk-secret"}}
    decoding = record(evaluate(ScriptedLM(), gen_kwargs=given, limit=1))["decoding"]
    assert (decoding["greedy"], decoding["num_beams"]) == (False, 4)
    assert len(decoding["extra_headers"]) == 8
