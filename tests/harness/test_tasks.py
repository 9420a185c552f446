"""The tasks: their arms, prompts, scores and record."""

import json
import math
import statistics

import pytest
from lm_eval.tasks import TaskManager
from running import ScriptedLM, evaluate, on_test_rows, own_set, record
from scripted import DEMO_CALLS, MG_MARK, OCG_MARK, TEST, TRAIN, Script, arm_of, step_of

from lm_eval_longguide.core.errors import GuidelineError, SettingsError

SEVEN = ["samsum", "cnn", "xlsum", "swipe", "iwslt17_en_ja", "personachat", "commongen"]
ARMS = ["none", "mg", "ocg", "mg_ocg"]


@pytest.mark.parametrize("winner", ARMS)
def test_each_arm_can_win_and_reaches_every_test_prompt(server, winner):
    server.script.winner = winner
    learned = record(evaluate(server))
    assert learned["selected"] == winner
    assert [arm for arm, score in learned["training_scores"].items() if score == 100] == [winner]
    assert [arm_of(prompt) for prompt in on_test_rows(server.prompts())] == [winner] * len(TEST)


@pytest.mark.parametrize(("best", "selected"), [(ARMS, "none"), (ARMS[1:], "ocg")])
def test_a_tie_goes_to_the_shorter_prompt(best, selected):
    script = Script(replies={"answer": lambda p, _: "Replaced the" if arm_of(p) in best else "No"})
    assert record(evaluate(ScriptedLM(script)))["selected"] == selected


@pytest.mark.parametrize(("arm", "calls"), [("none", 0), ("ocg", 0), ("mg", 43), ("mg_ocg", 43)])
def test_an_arm_learns_only_what_it_needs(server, arm, calls):
    task = f"demo_longguide_{arm}"
    assert record(evaluate(server, task), task)["calls"] == calls
    assert len(server.requests) == calls + len(TEST)


def test_an_ablation_learns_once_and_generates_a_shared_answer_once(server):
    results = evaluate(server, "demo_longguide_ablation")
    assert len(server.requests) == DEMO_CALLS + 4 * len(TEST)
    scores = {task: row.get("rougeL,none") for task, row in results["results"].items()}
    assert scores["demo_longguide"] == scores["demo_longguide_mg_ocg"] == 100
    assert scores["demo_longguide_none"] < 30
    assert record(results, "demo_longguide_none")["calls"] == 0


@pytest.mark.parametrize("chat", [False, True])
@pytest.mark.parametrize("shots", [0, 3])
def test_arms_differ_in_the_guideline_only(chat, shots):
    results = evaluate(
        ScriptedLM(), "demo_longguide_ablation", num_fewshot=shots, apply_chat_template=chat
    )
    bare = [sample["arguments"][0] for sample in results["samples"]["demo_longguide_none"]]
    for arm in ARMS[1:]:
        task = f"demo_longguide_{arm}"
        guideline = record(results, task)["guideline"]
        for (prompt, kwargs), sample in zip(bare, results["samples"][task], strict=True):
            query = sample["doc"]["input"]
            expected = prompt.replace(f"{query}\n\n", f"{query}\n\n{guideline}\n\n")
            assert sample["arguments"][0] == (expected, kwargs)
            assert expected.count(guideline) == 1


def test_the_prompt_follows_the_papers_order(tmp_path):
    task = own_set(tmp_path, [("in 1", "out"), ("in 2", "out")], [("query", "r")], "ocg")
    lm = ScriptedLM()
    guideline = record(evaluate(lm, [task], num_fewshot=1, system_instruction="Hi."), "own_ocg")
    expected = (
        "Hi.\n\nDo the task.\n\nInput:\nin {}\n\nOutput: out\n\nInput:\nquery\n\n"
        f"{guideline['guideline']}\n\nOutput:"
    )
    assert lm.prompts[0] in (expected.format(1), expected.format(2))
    assert "\n\nInput:" in lm.calls[0][1]["until"]


@pytest.mark.parametrize(("multiturn", "roles"), [(True, 6), (False, 2)])
def test_demonstrations_are_turns_or_one_message(server, multiturn, roles):
    options = {"num_fewshot": 2, "fewshot_as_multiturn": multiturn, "system_instruction": "Hi."}
    evaluate(server, "demo_longguide_ocg", limit=1, **options)
    messages = server.requests[0]["messages"]
    assert (len(messages), messages[0]) == (roles, {"role": "system", "content": "Hi."})
    assert messages[-1]["role"] == "user"
    assert OCG_MARK in messages[-1]["content"]


def test_no_row_is_its_own_demonstration_and_test_rows_share_theirs():
    lm, unlearned = ScriptedLM(), ScriptedLM()
    evaluate(lm, num_fewshot=3)
    evaluate(unlearned, "demo_longguide_none", num_fewshot=3)
    answers = [prompt for prompt in lm.prompts if step_of(prompt) == "answer"]
    for prompt in answers:
        reports = [row["report"] for row in TRAIN + TEST if row["report"] in prompt]
        assert len(reports) == 4
        assert all(prompt.count(report) == 1 for report in reports)
    prefixes = {p.rpartition("Report:")[0] for p in on_test_rows(answers) + unlearned.prompts}
    assert len(prefixes) == 1


@pytest.mark.parametrize("change", [{"settings": {"seed": 1}}, {"fewshot_random_seed": 1}])
def test_either_seed_changes_the_demonstrations(change):
    usual, changed = ScriptedLM(), ScriptedLM()
    evaluate(usual, "demo_longguide_none", num_fewshot=3, limit=1)
    evaluate(changed, "demo_longguide_none", num_fewshot=3, limit=1, **change)
    assert usual.prompts != changed.prompts


def test_many_shot_says_when_the_rows_run_out(logged):
    lm = ScriptedLM()
    assert record(evaluate(lm, num_fewshot=12, limit=1))["shots"] == {"asked": 12, "used": 11}
    assert "using 11 of the 12 shots" in logged()
    assert lm.prompts[-1].count("Logbook entry:") == 12


def test_a_dialogue_is_never_its_own_demonstration_and_stderr_is_by_dialogue(tmp_path):
    train = [(f"talk{g} turn{n}", "Fine", f"g{g}") for g in range(3) for n in range(3)]
    test = [
        (f"test {g} {n}", "Something was done" if g else "no", f"t{g}")
        for g in (0, 1)
        for n in range(8)
    ]
    lm = ScriptedLM()
    scores = evaluate(lm, [own_set(tmp_path, train, test)], num_fewshot=4)["results"]["own_paper"]
    for prompt in (p for p in lm.prompts if step_of(p) == "answer" and "test" not in p):
        dialogue = prompt.rpartition("Input:\n")[2].split()[0]
        assert prompt.count(dialogue) == 1
    assert (scores["rougeL,none"], scores["rougeL_stderr,none"]) == (50, pytest.approx(50))


def test_scores_come_with_the_usual_stderr():
    results = evaluate(
        ScriptedLM(Script(replies={"answer": "Replaced the fan."})), "demo_longguide_none"
    )
    for metric in ("rougeL", "bleu1", "chrf"):
        rows = [sample[metric] for sample in results["samples"]["demo_longguide_none"]]
        stderr = results["results"]["demo_longguide_none"][f"{metric}_stderr,none"]
        assert stderr == pytest.approx(statistics.stdev(rows) / math.sqrt(len(rows)))
        assert stderr > 0


def test_rows_stay_text(tmp_path):
    rows = [("{{ x }} and {0} {% if %}", "[1, 2]"), ("other", "[3]")]
    lm = ScriptedLM(Script(replies={"answer": "[1, 2]"}))
    results = evaluate(
        lm, [own_set(tmp_path, [(f"{x}!", y) for x, y in rows], rows[:1])], num_fewshot=1
    )
    (sample,) = results["samples"]["own_paper"]
    assert (sample["target"], sample["rougeL"]) == ("[1, 2]", 100)
    assert rows[0][0] in lm.prompts[-1]


def test_a_training_row_that_is_a_test_row_is_set_aside(tmp_path, logged):
    lm = ScriptedLM()
    evaluate(lm, [own_set(tmp_path, [("a", "b"), ("leak", "secret")], [("leak", "secret")])])
    assert not any("secret" in prompt for prompt in lm.prompts)
    assert "1 training rows set aside" in logged()


@pytest.mark.parametrize("rows", [1, 3])
def test_a_few_training_rows_are_enough(rows):
    learned = record(evaluate(ScriptedLM(), settings={"train_size": rows}))
    assert (learned["selected"], learned["learned"]["provenance"]["train_rows"]) == ("mg_ocg", rows)
    assert learned["calls"] <= 7 + 7 * rows


def test_predict_only_still_chooses_an_arm():
    results = evaluate(ScriptedLM(Script("mg")), predict_only=True)
    assert record(results)["selected"] == "mg"
    assert "rougeL,none" not in results["results"]["demo_longguide"]


def test_samples_picks_rows_and_shows_in_the_record():
    lm = ScriptedLM()
    picked = evaluate(lm, samples={"demo_longguide": [3, 7]})
    assert [s["target"] for s in picked["samples"]["demo_longguide"]] == [
        TEST[3]["entry"],
        TEST[7]["entry"],
    ]
    assert picked["results"]["demo_longguide"]["rougeL,none"] == 100
    assert record(picked)["rows_sha256"] != record(evaluate(lm, limit=2))["rows_sha256"]


@pytest.mark.parametrize(
    ("part", "ocg"),
    [
        ("words", "from 1 to 2 sentences with an average of 1 sentences."),
        ("sentences", "from 8 to 14 words with an average of 10 words."),
    ],
)
def test_the_ocg_can_go_without_one_count(part, ocg):
    results = evaluate(ScriptedLM(), "demo_longguide_ocg", {"without": part})
    assert record(results, "demo_longguide_ocg")["guideline"] == f"{OCG_MARK} {ocg}"


def test_the_mg_can_go_without_scores():
    lm = ScriptedLM()
    learned = record(evaluate(lm, "demo_longguide_mg", {"without": "scores"}), "demo_longguide_mg")
    assert {step_of(prompt) for prompt in lm.prompts} == {"select", "write", "answer"}
    assert (learned["calls"], MG_MARK in learned["guideline"]) == (6, True)


@pytest.mark.parametrize("source", ["file", "folder", "results"])
def test_loading_makes_no_learning_call(source, home, tmp_path):
    results = evaluate(ScriptedLM(Script("mg")))
    (file,) = home.glob("guidelines/*/demo.json")
    (tmp_path / "results.json").write_text(json.dumps(results, default=str))
    path = {"file": file, "folder": file.parent, "results": tmp_path / "results.json"}[source]
    lm, settings = ScriptedLM(), {"guidelines": str(path), "reuse": False}
    loaded = record(evaluate(lm, "demo_longguide_ablation", settings))
    assert len(on_test_rows(lm.prompts)) == len(lm.prompts)
    assert (loaded["calls"], loaded["loaded"], loaded["selected"]) == (0, True, "mg")
    assert loaded["guideline_sha256"] == record(results)["guideline_sha256"]


def test_a_guideline_that_lacks_a_later_tasks_arm_stops_the_run_before_any_call(home):
    evaluate(ScriptedLM(), "demo_longguide_ocg")
    (file,) = home.glob("guidelines/*/demo.json")
    lm = ScriptedLM()
    with pytest.raises(GuidelineError, match="has no mg text"):
        evaluate(lm, "demo_longguide_ablation", {"guidelines": str(file)})
    assert not lm.calls


def test_a_yaml_key_that_would_be_ignored_is_refused(tmp_path):
    task = own_set(tmp_path, [("a", "b")], [("c", "d")]) | {"doc_to_text": "{{ x }}"}
    with pytest.raises(SettingsError, match="doc_to_text"):
        evaluate(ScriptedLM(), [task])


def test_every_set_has_every_task():
    names = set(TaskManager(include_defaults=False).all_tasks)
    endings = ["", "_ablation", "_plus", "_general", *(f"_{arm}" for arm in ARMS)]
    sets = [*SEVEN, "demo", "gsm8k", "svamp", "alpacaeval"]
    assert names >= {f"{name}_longguide{end}" for name in sets for end in endings}
    assert names >= {"longguide", "longguide_none", "longguide_plus", "longguide_ablation"}


def test_the_seven_sets_take_357_calls_each_and_count_the_same(paper_data, server):
    results = evaluate(server, "longguide", limit=3, model_args={"num_concurrent": 16})
    tasks = [f"{name}_longguide" for name in SEVEN]
    # Persona-Chat repeats an opening, and a repeated prompt is sent once.
    assert all(340 < record(results, task)["calls"] <= 357 for task in tasks)
    assert record(results, "samsum_longguide")["calls"] == 357
    assert all(record(results, t)["learned"]["provenance"]["rows_set_aside"] == 0 for t in tasks)
    mean = statistics.fmean(results["results"][task]["rougeL,none"] for task in tasks)
    assert results["groups"]["longguide"]["rougeL,none"] == pytest.approx(mean)
    assert not any("\r" in prompt for prompt in server.prompts())
    translation = [p for p in server.prompts() if "into Japanese" in p[:80]]
    assert len(translation) == 360
    assert not any("summar" in prompt.lower() for prompt in translation)
    assert "characters" in record(results, "iwslt17_en_ja_longguide")["learned"]["ocg"]


@pytest.mark.parametrize(
    ("name", "floor"),
    [
        ("samsum", 20.91),
        ("cnn", 11.13),
        ("xlsum", 5.92),
        ("swipe", 52.86),
        ("commongen", 31.13),
        ("personachat", 7.66),
    ],
)
def test_a_model_that_copies_its_input_scores_what_the_authors_scorer_gives(
    paper_data, name, floor
):
    task = f"{name}_longguide_none"
    label = TaskManager(include_defaults=False).load(task)["tasks"][task].task.layout.input_label

    def copy(prompt, _):
        return prompt.partition(f"\n\n{label}\n")[2].rpartition("\n\n")[0]

    results = evaluate(ScriptedLM(Script(replies={"all": copy})), task)
    assert results["results"][task]["rougeL,none"] == pytest.approx(floor, abs=0.5)


def test_a_base_model_is_stopped_where_the_next_example_would_start(paper_data):
    lm = ScriptedLM()
    evaluate(lm, "personachat_longguide_none", num_fewshot=1, limit=1)
    prompt, kwargs = lm.calls[0]
    assert prompt.count(kwargs["until"][-1]) == 2
    assert kwargs["until"][-1] == "\n\nPersona of User 1:"


def test_negative_shots_are_refused():
    with pytest.raises(SettingsError, match="num_fewshot"):
        evaluate(ScriptedLM(), num_fewshot=-1)


def test_an_output_folder_gives_the_guideline_that_has_the_arm(tmp_path):
    (tmp_path / "model").mkdir()
    for task in ("demo_longguide", "demo_longguide_none"):
        results = json.dumps(evaluate(ScriptedLM(Script("mg")), task, limit=1), default=str)
        (tmp_path / "model" / f"results_{task}.json").write_text(results)
    loaded = evaluate(ScriptedLM(Script("mg")), settings={"guidelines": str(tmp_path)}, limit=1)
    assert record(loaded)["selected"] == "mg"
