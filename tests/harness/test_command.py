"""The stock `lm_eval` command, from another folder, against a scripted server."""

import json
import re
import subprocess

import pytest
from running import command, on_test_rows, record, run
from scripted import DEMO_CALLS, MG_MARK, OCG_MARK, TEST, Http

SECRET = "sk-do-not-leak"


def results_in(folder):
    (path,) = folder.rglob("results_*.json")
    return path, json.loads(path.read_text())


def test_learns_saves_evaluates_and_loads_an_edited_file(server, tmp_path, home):
    common = ["--tasks", "demo_longguide", "--cache_requests", "true"]
    cache = {"LM_HARNESS_CACHE_PATH": str(tmp_path / "requests")}
    first = run(
        command(server, *common, "--output_path", "new/a", api_key=SECRET), tmp_path, **cache
    )
    assert first.returncode == 0, first.stderr
    _, results = results_in(tmp_path / "new")
    learned = record(results)

    learning, testing = server.prompts()[:DEMO_CALLS], server.prompts()[DEMO_CALLS:]
    assert (learned["selected"], learned["calls"]) == ("mg_ocg", DEMO_CALLS)
    assert len(on_test_rows(testing)) == len(testing) == len(TEST)
    assert all(prompt.count(learned["guideline"]) == 1 for prompt in testing)
    assert all(prompt.count(MG_MARK) == prompt.count(OCG_MARK) == 1 for prompt in testing)
    assert not any(text in prompt for row in TEST for text in row.values() for prompt in learning)
    assert results["results"]["demo_longguide"]["rougeL,none"] == 100
    assert re.search(r"\|rougeL *\|↑ *\| *100", first.stdout)
    assert f"up to {DEMO_CALLS} calls" in first.stderr
    assert f"saved to {learned['guideline_file']}" in first.stderr

    ours = [line for line in first.stderr.splitlines() if "[longguide" in line]
    stored = [path.read_text() for path in home.rglob("*") if path.is_file()]
    assert SECRET in json.dumps(results["config"])
    assert SECRET not in json.dumps([results["configs"], ours, stored])

    (saved,) = home.glob("guidelines/*/demo.json")
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"ocg": "Write {{ x }} or {0}."}))
    server.requests.clear()
    loading = json.dumps({"longguide_guidelines": str(saved)})
    second = run(command(server, *common, "--metadata", loading), tmp_path, **cache)
    assert second.returncode == 0, second.stderr
    assert len(server.prompts()) == len(TEST)
    assert all("Write {{ x }} or {0}." in prompt for prompt in server.prompts())


@pytest.mark.slow
def test_a_killed_process_resumes(server, tmp_path):
    arguments = command(server, "--tasks", "demo_longguide", "--limit", 1)

    def kill_in_step_five(prompt, seed):
        if len(server.prompts("answer")) >= 20:
            process.kill()
            return Http({}, 500)
        return server.script.tidy(prompt, seed)

    server.script.replies["answer"] = kill_in_step_five
    with subprocess.Popen(arguments, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        assert process.wait() != 0
    server.script.replies.clear()
    server.requests.clear()

    assert run(arguments, tmp_path).returncode == 0
    # What was left, the requests in flight, and the checks.
    assert len(server.prompts()) <= (48 - 19 + 1) + 4 + 3


@pytest.mark.slow
def test_an_unknown_setting_ends_the_command_before_any_call(server, tmp_path):
    settings = '{"longguide_trainsize": 5}'
    done = run(command(server, "--tasks", "demo_longguide", "--metadata", settings), tmp_path)
    assert done.returncode != 0
    assert "Did you mean 'longguide_train_size'?" in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert not server.requests
