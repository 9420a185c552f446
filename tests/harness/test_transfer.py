"""Guidelines from another model, and from the demonstrations alone."""

import pytest
from running import ScriptedLM, evaluate, on_test_rows, record
from scripted import TRAIN, Script, arm_of, step_of

from lm_eval_longguide.core.errors import GuidelineError, SettingsError


@pytest.fixture
def taught(server, home):
    server.script.winner = "mg"
    evaluate(server, model_args={"model": "teacher"}, limit=1)
    return str(*home.glob("guidelines/*/demo.json"))


def test_a_base_model_takes_a_chat_models_guideline(taught, logged):
    lm = ScriptedLM(Script("ocg"))
    used = record(evaluate(lm, settings={"guidelines": taught}))
    assert {arm_of(prompt) for prompt in lm.prompts} == {"mg"}
    assert on_test_rows(lm.prompts) == lm.prompts
    assert used["model"] == {"backend": "ScriptedLM"}
    assert used["learned"]["provenance"]["model"]["model"] == "teacher"
    assert "longguide_reselect=true" in logged()


def test_reselecting_redoes_the_choice_alone(taught):
    lm = ScriptedLM(Script("ocg"))
    used = record(evaluate(lm, settings={"guidelines": taught, "reselect": True}))
    origin = used["learned"]["provenance"]
    assert (used["selected"], used["calls"]) == ("ocg", 4 * len(TRAIN))
    assert {step_of(prompt) for prompt in lm.prompts} == {"answer"}
    assert (origin["model"]["model"], origin["reworked_by"]) == ("teacher", used["model"])


def test_learning_from_demonstrations_sees_no_other_row_and_none_answers_itself():
    lm, usual = ScriptedLM(), ScriptedLM()
    tasks = "demo_longguide,demo_longguide_plus"
    learned = record(evaluate(lm, tasks, {"source": "demos"}, num_fewshot=3))
    evaluate(usual, "demo_longguide_none", num_fewshot=3, limit=1)
    shown = [row for row in TRAIN if row["report"] in usual.prompts[0]]
    assert [row for row in TRAIN if any(row["entry"] in p for p in lm.prompts)] == shown
    assert all(p.count(row["report"]) <= 1 for p in lm.prompts for row in shown)
    assert all(row["report"] in p for p in on_test_rows(lm.prompts) for row in shown)
    assert learned["calls"] <= 5 + 1 + 9 + 1 + 12


def test_general_guidelines_come_from_one_call_and_load_zero_shot(home):
    task, lm = "demo_longguide_general", ScriptedLM(Script(replies={"general": "Be terse."}))
    learned = record(evaluate(lm, task, num_fewshot=2, limit=1), task)
    assert (learned["guideline"], learned["calls"]) == ("Be terse.", 1)
    assert sum(row["entry"] in lm.prompts[0] for row in TRAIN) == 2
    evaluate(lm, task, {"guidelines": learned["guideline_file"]}, limit=1)
    assert lm.prompts[-1].count("Report:") == lm.prompts[-1].count("Be terse.") == 1
    with pytest.raises(GuidelineError, match="its reply was empty"):
        evaluate(ScriptedLM(Script(replies={"general": ""})), task, {"reuse": False}, num_fewshot=2)


@pytest.mark.parametrize(
    ("task", "settings"), [("demo_longguide", {"source": "demos"}), ("demo_longguide_general", {})]
)
def test_without_shots_the_error_says_to_load_the_file(task, settings):
    with pytest.raises(SettingsError, match="load the file"):
        evaluate(ScriptedLM(), task, settings)
