"""The store: nothing paid for is lost, and nothing stale is reused."""

import errno
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from running import ScriptedLM, command, evaluate, own_set, record, run
from scripted import DEMO_CALLS, METRICS, TEST, Script, Server, step_of

from lm_eval_longguide.core.errors import StoreError

REUSE = {"reuse": True}


class Killed(BaseException):
    pass


class Mortal(ScriptedLM):
    """Samples from torch's global generator, as `hf` does, and dies at a given call."""

    def __init__(self, dies_at=None):
        import torch

        def rate(*_):
            scores = torch.randint(1, 8, (len(METRICS),)).tolist()
            return json.dumps(dict(zip(METRICS, scores, strict=True)))

        super().__init__(Script(replies={"score": rate, "score_simply": rate}), batch_size=2)
        self.dies_at = dies_at

    def generate_until(self, requests):
        replies = super().generate_until(requests)
        if self.dies_at is not None and len(self.calls) > self.dies_at:
            raise Killed
        return replies


def journals(home):
    return sorted(home.glob("replies/*/*/*.jsonl"))


def test_learning_killed_at_any_point_repeats_one_chunk_and_ends_the_same(tmp_path, monkeypatch):
    whole = record(evaluate(Mortal(), limit=1))
    assert whole["calls"] > DEMO_CALLS, "some replies should need a second try"
    rng = random.Random(0)
    for trial in range(30):
        home = tmp_path / f"trial{trial}"
        monkeypatch.setenv("LONGGUIDE_HOME", str(home))
        kept = 0
        for _ in range(rng.choice([1, 2, 3])):
            victim = Mortal(dies_at=rng.randrange(whole["calls"] - kept))
            with pytest.raises(Killed):
                evaluate(victim, settings=REUSE, limit=1, torch_random_seed=rng.randrange(99))
            kept += len(victim.calls) - victim.chunks[-1]
            with journals(home)[-1].open("a") as journal:
                journal.write('{"format_version": 1, "replies": {"torn'[: rng.randrange(40)])
        resumed = record(evaluate(Mortal(), settings=REUSE, limit=1))
        assert (resumed["calls"], resumed["calls_reused"]) == (whole["calls"] - kept, kept)
        assert resumed["learned"] == whole["learned"]


def test_learning_leaves_the_test_rows_samples_as_they_were():
    import torch

    drawn = []
    for task in ("demo_longguide_none", "demo_longguide_mg"):
        evaluate(Mortal(), task, limit=1)
        drawn.append(torch.rand(1).item())
    assert drawn[0] == drawn[1]


def test_a_server_is_reused_after_a_few_checks_or_on_the_users_word(server, logged):
    assert [record(evaluate(server))["calls"] for _ in range(2)] == [DEMO_CALLS, 0]
    assert len(server.requests) == DEMO_CALLS + len(TEST) + 3
    faster = {"num_concurrent": 8, "api_key": "new"}
    again = record(evaluate(server, settings=REUSE | {"max_calls": 0}, model_args=faster))
    assert (again["calls"], again["calls_reused"]) == (0, DEMO_CALLS)
    assert f"up to 0 calls ({DEMO_CALLS} more are answered by the store)" in logged()


def test_another_name_or_port_gets_nothing_of_the_first_model(server):
    evaluate(server, settings=REUSE)
    assert record(evaluate(server, settings=REUSE, model_args={"model": "b"}))["calls_reused"] == 0
    with Server(Script("ocg")) as other:
        learned = record(evaluate(other, settings=REUSE))
    assert (learned["calls_reused"], learned["selected"]) == (0, "ocg")


@pytest.mark.parametrize("first", ["demo_longguide", "demo_longguide_none"])
def test_another_model_under_the_name_stops_the_run_before_it_pays(server, first):
    server.script.winner = "none"
    evaluate(server, first)
    server.script.winner, server.requests = "ocg", []
    with pytest.raises(StoreError, match=r"longguide_reuse=true.*longguide_reuse=false"):
        evaluate(server, "demo_longguide_ablation")
    assert len(server.requests) <= 5
    assert record(evaluate(server, settings={"reuse": False}))["selected"] == "ocg"
    again = evaluate(server, "demo_longguide_ablation")
    assert (record(again)["selected"], record(again)["calls"]) == ("ocg", 0)
    assert again["results"]["demo_longguide_none"]["rougeL,none"] < 50


def test_a_short_rerun_whose_answers_differ_loses_nothing(server):
    server.script.replies["answer"] = lambda *_: f"Take {len(server.requests)}."
    whole = record(evaluate(server))
    evaluate(server, "demo_longguide_" + whole["selected"], {"reuse": False}, limit=3)
    with pytest.raises(StoreError):
        evaluate(server)
    server.requests.clear()
    again = record(evaluate(server, settings=REUSE))
    assert (again["learned"], again["cost"]["test"]["paid"]) == (whole["learned"], 0)
    assert len(server.requests) <= 2 * 3


def test_samples_are_reused_for_the_same_seed_alone():
    task = "demo_longguide_none"
    for seed, paid in ((1, 2), (1, 0), (2, 2)):
        options = {"gen_kwargs": "temperature=1", "torch_random_seed": seed, "limit": 2}
        results = evaluate(ScriptedLM(), task, REUSE, **options)
        assert record(results, task)["cost"]["test"]["paid"] == paid


def test_resuming_model_b_takes_nothing_from_model_a_under_the_same_name():
    def model_b(dies_at=None):
        lm = Mortal(dies_at)
        lm.script.winner = "ocg"
        lm.script.replies["select"] = f"Top 5: {', '.join(reversed(METRICS))}"
        return lm

    with pytest.raises(Killed):
        evaluate(Mortal(dies_at=20))
    evaluate(Mortal(), settings=REUSE)
    with pytest.raises(Killed):
        evaluate(model_b(dies_at=5), settings={"reuse": False})
    resumed = record(evaluate(model_b(), settings=REUSE))
    assert (resumed["calls_reused"], resumed["selected"]) == (5, "ocg")


@pytest.mark.parametrize(
    "change",
    [
        {"num_fewshot": 2},
        {"apply_chat_template": True},
        {"system_instruction": "Be brief."},
        {"gen_kwargs": "max_gen_toks=50"},
        {"settings": {"seed": 3}},
        {"settings": {"train_size": 4}},
        {"settings": {"without": "words"}},
        {"instruction": "Do another task."},
        {"reference": "A changed and much longer reference."},
    ],
    ids=str,
)
def test_after_any_change_the_store_gives_what_a_fresh_run_gives(tmp_path, change):
    def learn(reuse, settings=None, instruction="Do it.", reference="One.", **options):
        train = [(f"input {n}", f"Output {n}.") for n in range(5)] + [("last", reference)]
        task = own_set(tmp_path, train, [("query", "Answer.")], instruction=instruction)
        lm = ScriptedLM()
        lm.script.replies["answer"] = lambda p, _: (
            "Output " * (1 + len(p + str(lm.calls[-1][1])) % 7)
        )
        results = evaluate(lm, [task], {"reuse": reuse, **(settings or {})}, **options)
        return record(results, "own_paper")

    before, reusing, fresh = learn(False), learn(True, **change), learn(False, **change)
    assert reusing["learned"] == fresh["learned"] != before["learned"]
    assert reusing["calls"] > 0


def test_few_shot_reuses_the_zero_shot_runs_mg():
    evaluate(ScriptedLM())
    lm = ScriptedLM()
    assert record(evaluate(lm, settings=REUSE, num_fewshot=2))["calls"] == 48
    assert {step_of(prompt) for prompt in lm.prompts} == {"answer"}


@pytest.fixture
def refuse_writes(monkeypatch, home):
    """Permissions do not bind root, so the store's files fail as the system would fail them."""
    real_open = Path.open

    def refuse(code, when=lambda: True):
        def guarded(path, mode="r", *args, **kwargs):
            if "r" not in mode and path.is_relative_to(home) and when():
                if code == errno.ENOSPC:
                    with real_open(path, "a") as file:
                        file.write('{"format_ver')
                raise OSError(code, os.strerror(code))
            return real_open(path, mode, *args, **kwargs)

        monkeypatch.setattr(Path, "open", guarded)

    return refuse


def test_a_read_only_store_is_read_but_nothing_is_paid_that_it_cannot_keep(refuse_writes, logged):
    first = record(evaluate(ScriptedLM()))
    refuse_writes(errno.EROFS)
    again = record(evaluate(ScriptedLM(), settings=REUSE))
    assert (again["learned"], again["calls"], again["guideline_file"]) == (
        first["learned"],
        0,
        None,
    )
    assert "Cannot write" in logged()
    lm = ScriptedLM()
    with pytest.raises(StoreError, match=r"Read-only.*LONGGUIDE_HOME"):
        evaluate(lm, settings={"reuse": False})
    assert not lm.calls


@pytest.mark.parametrize(("full_until", "lost"), [(40, 0), (999, DEMO_CALLS - 6)])
def test_a_disk_that_fills_ends_no_run_and_spoils_nothing(
    refuse_writes, home, logged, full_until, lost
):
    lm = ScriptedLM()
    refuse_writes(errno.ENOSPC, lambda: 6 < len(lm.calls) < full_until)
    first = record(evaluate(lm))
    assert logged().count("No space left") == (2 if lost else 1)
    assert len(list(home.glob("guidelines/*/*"))) == (0 if lost else 1)
    lm.calls.clear()
    again = record(evaluate(ScriptedLM(), settings=REUSE))
    assert (again["calls"], again["learned"]) == (lost, first["learned"])


@pytest.mark.slow
def test_two_processes_at_once_both_keep_everything(server, tmp_path, home):
    def learn(seed):
        settings = json.dumps({"longguide_reuse": True, "longguide_seed": seed})
        return run(command(server, "--tasks", "demo_longguide", "--metadata", settings), tmp_path)

    with ThreadPoolExecutor(2) as pool:
        assert [done.returncode for done in pool.map(learn, [0, 100])] == [0, 0]
    assert len(list(home.glob("guidelines/*/demo.json"))) == 2
    for seed in (0, 100):
        assert record(evaluate(server, settings=REUSE | {"seed": seed}))["calls"] == 0
