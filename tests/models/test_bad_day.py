"""Every fault at once, with outages and kills, against each way of running."""

import json
import os
import random
import subprocess
import sys
import threading
import time
from collections import Counter

import pytest
from owning import COLUMNS, describer, model_options, places, write_csv
from scripted import ROOT, TEST, Http, Script, Server, openai_choice, step_of

CONNECTIONS, CHECKS = 4, 3
# The stock command, less the seconds that it spends on indexing the harness's own tasks.
LM_EVAL = """
import functools, lm_eval.tasks, lm_eval.evaluator, lm_eval.__main__
manager = lm_eval.tasks.TaskManager
manager.__init__ = functools.partialmethod(manager.__init__, include_defaults=False)
lm_eval.evaluator.add_env_info = lambda results: None
lm_eval.__main__.cli_evaluate()
"""
QUICK_WAITS = "import lm_eval_longguide.models.sender as s; s.FIRST_WAIT = 0.001\n"
LONGGUIDE = "import sys; from lm_eval_longguide.cli.main import main; sys.exit(main())"
NO_CREDITS = Http({"error": {"message": "Insufficient credits"}})
PASSING = [
    NO_CREDITS,
    Http({"choices": []}),
    Http(openai_choice(None)),
    Http({"error": {"message": "Slow down"}}, 429, {"Retry-After": "0.01"}),
    Http({}, 500),
    Http({}, 0),
]
DISGUISES = [
    lambda text: text,
    lambda text: [{"type": "thinking", "thinking": "Hmm."}, {"type": "text", "text": text}],
    lambda text: f"<|channel>thought\nHmm.<channel|>{text}",
]


class BadDay:
    """The same model as `script`, behind a server that misbehaves unless `rng` is None."""

    def __init__(self, script, filtered, rng):
        self.script, self.filtered, self.rng = script, filtered, rng
        self.paid, self.lock, self.faults = Counter(), threading.Lock(), Counter()
        self.server = Server(self)
        self.process, self.ends_at, self.ending = None, None, None

    def __call__(self, prompt, seed):
        with self.lock:
            reply = self.reply(prompt, seed)
            delay = self.rng.choice([0] * 19 + [0.1]) if self.rng else 0
        time.sleep(delay)
        return reply

    def reply(self, prompt, seed):
        if self.ending and self.paid.total() >= self.ends_at:
            if self.ending == "kill":
                self.process.kill()
            return NO_CREDITS
        for name in ("stop", "temperature") if self.rng else ():
            if name in self.server.current.body:
                return Http({"error": {"message": f"'{name}' is not supported"}}, 400)
        if any(mark in prompt for mark in self.filtered):
            return Http({"error": {"code": "content_filter", "message": "Filtered"}}, 400)
        if self.rng and self.rng.random() < 0.2 and self.faults[prompt, seed] < 2:
            self.faults[prompt, seed] += 1
            return self.rng.choice(PASSING)
        self.paid[prompt, seed] += step_of(prompt) != "greeting"
        text = self.script(prompt, seed)
        return Http(openai_choice(self.rng.choice(DISGUISES)(text) if self.rng else text))

    def run(self, code, arguments, folder):
        folder.mkdir(exist_ok=True)
        variables = {"LONGGUIDE_HOME": str(folder / "store"), "PYTHONPATH": str(ROOT / "tests")}
        self.process = subprocess.Popen(
            [sys.executable, "-c", QUICK_WAITS + code, *map(str, arguments)],
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        )
        return self.process.communicate()[1], self.process.returncode


def harness(server, *more):
    tasks = ["--tasks", "demo_longguide_ablation,demo_longguide_plus", "--output_path", "out"]
    return LM_EVAL, [*model_options(server), "--apply_chat_template", *tasks, *more]


def scores_in(folder):
    (path,) = folder.rglob("results_*.json")
    return json.loads(path.read_text())["results"]


def guideline_in(name):
    def read(folder):
        content = json.loads((folder / name).read_text())
        return {key: value for key, value in content.items() if key != "provenance"}

    return read


def case(name, server, guide, examples):
    """The program, its arguments, and what it leaves behind."""
    model = model_options(server)
    judge = {"metrics": "judge", "judge_model": "j", "judge_url": server.url}
    judging = json.dumps({f"longguide_{key}": value for key, value in judge.items()})
    return {
        "lm_eval": (*harness(server), scores_in),
        "judge": (*harness(server, "--metadata", judging), scores_in),
        "learn": (LONGGUIDE, ["learn", examples, *COLUMNS, *model], guideline_in("guide.json")),
        "apply": (
            *(LONGGUIDE, ["apply", guide, examples, *model]),
            lambda folder: (folder / "answers.jsonl").read_text(),
        ),
        "refine": (
            *(
                LONGGUIDE,
                ["refine", guide, examples, *model, "--max-calls", 120, "--out", "r.json"],
            ),
            guideline_in("r.json"),
        ),
    }[name]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("BAD_DAYS", 1))))
@pytest.mark.parametrize("name", ["lm_eval", "judge", "learn", "apply", "refine"])
def test_a_run_ends_as_a_clean_one_or_stops_clearly_and_repeats_little(name, seed, tmp_path):
    examples, guide = write_csv(tmp_path / "places.csv", places(45)), tmp_path / "guide.json"
    content = {"format_version": 1, "set": "places", "selected": "ocg", "ocg": "Be brief."}
    columns = {"inputs": ["facts"], "output": "text"}
    guide.write_text(json.dumps(content | {"prompt": {"instruction": "Do."}, "columns": columns}))
    script = Script() if name in ("lm_eval", "judge") else describer()
    script.replies["mend"] = lambda _, draw: f"Use {draw} words."
    filtered, rng = [TEST[3]["report"], "place 7,", "place 30,"], random.Random(f"{name}{seed}")

    clean, bad = BadDay(script, filtered, None), BadDay(script, filtered, rng)
    with clean.server:
        code, arguments, outcome = case(name, clean.server, guide, examples)
        log, status = clean.run(code, arguments, tmp_path / "clean")
        assert status == 0, log

    # The judge is called last.
    first = clean.paid.total() - 20 if name == "judge" else 1
    ends = sorted(rng.sample(range(first, clean.paid.total() - 2), 3))
    with bad.server:
        code, arguments, outcome = case(name, bad.server, guide, examples)
        for bad.ends_at, bad.ending in zip(
            ends, rng.sample(["kill", "kill", "outage"], 3), strict=True
        ):
            log, status = bad.run(code, arguments, tmp_path / "bad")
            assert status != 0
            assert "Traceback" not in log
            assert bad.ending == "kill" or "Insufficient credits" in log.splitlines()[-1]
        bad.ending = None
        log, status = bad.run(code, arguments, tmp_path / "bad")
        assert status == 0, log

    assert outcome(tmp_path / "bad") == outcome(tmp_path / "clean")
    assert len(bad.faults) > 2
    callers, in_flight = (2, 16) if name == "judge" else (1, CONNECTIONS)
    assert bad.paid.total() - clean.paid.total() <= 2 * in_flight + 3 * callers * CHECKS
