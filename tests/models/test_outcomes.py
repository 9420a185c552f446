"""An answer, a refusal or a failure, on the way from a server to a published score."""

import io
import json
import threading
import time
from itertools import count

import pytest
from lm_eval.loggers import EvaluationTracker
from running import ScriptedLM, evaluate, own_set, record
from scripted import DEMO_CALLS, OCG_MARK, TEST, Http, openai_choice

from lm_eval_longguide.cli.main import main
from lm_eval_longguide.core.errors import ModelError, WindowError
from lm_eval_longguide.models import progress

NONE, OCG = "demo_longguide_none", "demo_longguide_ocg"


def stored(home):
    return "".join(path.read_text() for path in home.rglob("*.jsonl"))


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (Http({"error": {"message": "Insufficient credits"}}), "Insufficient credits"),
        (Http({"error": {"message": "No credits", "code": 402}}), "HTTP 402: No credits"),
        (Http({"choices": []}), "no choices"),
        (Http(openai_choice("Half an", "error")), "broke off"),
        (Http({"error": {"message": "Your credit balance is too low"}}, 400), "balance is too low"),
        (Http({"error": {"message": "Later"}}, 429, {"Retry-After": "86400"}), "wait of 86400 s"),
        (Http({}, 0), "gave no answer"),
        (Http(openai_choice("Half", "insufficient_system_resource")), "broke off"),
        (Http({"error": {"message": "Blocked under our content policy"}}, 403), "Blocked under"),
        (Http({"error": {"message": "Error", "metadata": {"raw": "No route"}}}, 502), "No route"),
    ],
)
def test_a_failure_is_never_scored_or_stored(server, home, response, words):
    server.script.replies["all"] = lambda *_: response if len(server.requests) > 4 else "Done."
    with pytest.raises(ModelError, match=words):
        evaluate(server, NONE, model_args={"num_concurrent": 1})
    assert stored(home).count('"text"') == stored(home).count("Done.") == 4
    server.script.replies["all"] = "Done."
    again = record(evaluate(server, NONE), NONE)
    assert (again["cost"]["test"]["paid"], again["answers"]["unanswered"]) == (len(TEST) - 4, 0)


def test_a_null_by_chance_is_asked_again_and_changes_no_score(server):
    clean, numbers = evaluate(server, settings={"reuse": False}), count()
    server.script.replies["answer"] = lambda prompt, seed: (
        None if OCG_MARK not in prompt and next(numbers) % 6 == 0 else server.script.tidy(prompt)
    )
    results = evaluate(server, settings={"reuse": False})
    assert record(results)["training_scores"] == record(clean)["training_scores"]
    assert next(numbers) > 24


@pytest.mark.parametrize(
    "refusal",
    [
        Http({"error": {"code": "content_filter", "message": "It was filtered"}}, 400),
        Http({"error": {"message": "It was filtered"}}, 400),
        Http(openai_choice("Half", "content_filter")),
        Http(openai_choice("", "length")),
    ],
)
def test_a_refused_row_is_named_and_the_rest_are_scored_saved_and_reported(
    server, tmp_path, logged, capsys, refusal
):
    server.script.winner = "ocg"
    server.script.replies["answer"] = lambda prompt, _: (
        refusal if TEST[2]["report"] in prompt else server.script.tidy(prompt)
    )
    tracker = EvaluationTracker(output_path=str(tmp_path / "out"))
    results = evaluate(server, [NONE, OCG], evaluation_tracker=tracker)
    scores = results["results"][OCG]
    assert (scores["rougeL,none"], scores["unanswered,none"]) == (100, 1)
    assert "without an answer, which no score counts: doc_id 2" in logged()
    assert f"Calls: {len(server.requests)} paid for" in logged()
    assert len({own["text"] for own in server.requests}) == len(server.requests)

    samples = results.pop("samples")
    tracker.save_results_aggregated(results, samples)
    for task, own in samples.items():
        tracker.save_results_samples(task, own)
    assert main(["report", str(tmp_path / "out")]) == 0
    said = capsys.readouterr().out
    assert said.count("100.00 (1 unanswered)") == 4
    assert "better (1 unanswered rows left out)" in said
    assert main(["report", str(tmp_path / "out"), "--out", str(tmp_path / "page.html")]) == 0
    assert "(no answer)" in (tmp_path / "page.html").read_text()


def test_one_rows_error_changes_no_parameter_for_the_others(server):
    bad = Http({"error": {"message": "Invalid parameter: an unsupported character"}}, 400)
    server.script.replies["answer"] = lambda p, _: bad if TEST[0]["report"] in p else "Done."
    learned = record(evaluate(server, NONE, model_args={"num_concurrent": 1}), NONE)
    assert (learned["decoding"]["greedy"], learned["answers"]["unanswered"]) == (True, 1)
    assert server.requests[-1]["temperature"] == 0


def test_a_judge_that_differs_on_a_few_shared_answers_stops_no_run(server):
    grades = count()
    server.script.replies["judge"] = lambda *_: f"Take {next(grades)}."
    judge = {"metrics": "judge", "judge_model": "j", "judge_url": server.url}
    for _ in range(2):
        assert evaluate(ScriptedLM(), NONE, judge, limit=2)["results"][NONE]["words,none"] == 3


def test_an_arm_that_the_filter_stops_is_not_compared(server):
    filtered = Http({"error": {"code": "content_filter"}}, 400)
    server.script.winner = "mg"
    server.script.replies["answer"] = lambda prompt, _: (
        filtered if OCG_MARK in prompt else server.script.tidy(prompt)
    )
    assert list(record(evaluate(server))["training_scores"]) == ["none", "mg"]


def test_a_rate_limit_is_waited_out_as_the_server_says(server, logged):
    arrivals = []

    def limited(*_):
        arrivals.append(time.monotonic())
        return Http({}, 429, {"Retry-After": "0.2"}) if len(arrivals) < 4 else "Done."

    server.script.replies["all"] = limited
    evaluate(server, NONE, model_args={"max_retries": 1}, limit=1)
    assert arrivals[-1] - arrivals[0] >= 0.6
    assert "HTTP 429. Trying again in 0.2 s" in logged()


def test_the_others_go_on_while_one_request_hangs(server):
    others_done, released = threading.Event(), []

    def answer(*_):
        if not released:
            released.append(None)
            released.append(others_done.wait(20))
        elif len(server.requests) == 2 * len(TEST):
            others_done.set()
        return "Done."

    server.script.replies["all"] = answer
    evaluate(server, [NONE, OCG], model_args={"num_concurrent": 2})
    assert released == [None, True]


@pytest.mark.parametrize(
    ("counted", "is_cut"),
    [
        (lambda words: min(words, 512), True),
        (lambda words: min(int(1.2 * words), 1024), True),
        (lambda words: words // 2, False),
        (lambda words: words + 1024 - 905, False),
        (lambda words: 500, False),
    ],
)
def test_a_prompt_that_the_server_cuts_is_noticed_from_its_usage(
    server, tmp_path, home, counted, is_cut
):
    def answer(prompt, _):
        usage = {"prompt_tokens": counted(len(prompt.split())), "completion_tokens": 1}
        return Http(openai_choice("Done.") | {"usage": usage})

    server.script.replies["all"] = answer
    rows = [(f"word{n} " * 900, "Done.") for n in range(5)]
    task = own_set(tmp_path, [("a", "b")], rows, "none")
    if is_cut:
        with pytest.raises(WindowError, match=r"read only \d+ tokens.*max_length"):
            evaluate(server, [task])
        assert not stored(home)
    else:
        assert evaluate(server, [task])["results"]["own_none"]["rougeL,none"] == 100
        assert len(rows) < len(server.requests) <= len(rows) + 2


def test_giving_the_window_later_costs_no_stored_reply(server):
    evaluate(server, NONE)
    results = evaluate(server, NONE, model_args={"max_length": 4096})
    assert record(results, NONE)["cost"]["test"]["paid"] == 0


def test_tokens_are_the_servers_own_or_marked_as_estimates(server):
    usage = {"usage": {"prompt_tokens": 7, "completion_tokens": 3}}
    server.script.replies["all"] = lambda *call: Http(
        openai_choice(server.script.tidy(*call)) | usage
    )
    cost = record(evaluate(server))["cost"]
    for part, calls in (("learning", DEMO_CALLS), ("test", len(TEST))):
        own = cost[part]
        assert (own["tokens_in"], own["tokens_out"]) == (7 * calls, 3 * calls)
        assert not own["estimated"]
    assert record(evaluate(ScriptedLM()))["cost"]["test"]["estimated"]


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_is_a_bar_on_a_terminal_and_lines_elsewhere(monkeypatch, logged, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(progress, "FIRST_LINE_AFTER", 0)
    evaluate(ScriptedLM(), NONE)
    assert ("12/12 [" in screen.getvalue()) == terminal
    assert ("Test rows: 4 of 12 calls, about 00:00 left" in logged()) != terminal


def test_write_out_still_shows_the_first_prompt(caplog):
    with caplog.at_level("INFO", "lm_eval"):
        evaluate(ScriptedLM(), NONE, write_out=True)
    assert json.dumps(TEST[0]["report"])[1:-1] in caplog.text
