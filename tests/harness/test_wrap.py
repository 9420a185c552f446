"""`longguide_wrap`, on the harness's own GSM8K task with rows of ours."""

import re
from pathlib import Path

import datasets
import lm_eval
import pytest
from lm_eval.tasks import TaskManager
from running import ScriptedLM, record
from scripted import MG_MARK, Http, Script

from lm_eval_longguide import Arm
from lm_eval_longguide.core.errors import SettingsError
from lm_eval_longguide.harness.wrap import WrapTask

BUILT_IN = Path(lm_eval.__file__).parent / "tasks" / "gsm8k"


@pytest.fixture(autouse=True)
def sums(monkeypatch):
    def rows(numbers):
        return datasets.Dataset.from_list(
            [
                {"question": f"What is {n} + 1?", "answer": f"Add one.\n#### {n + 1}"}
                for n in numbers
            ]
        )

    splits = {"train": rows(range(8)), "test": rows(range(100, 104))}
    monkeypatch.setattr(datasets, "load_dataset", lambda *_, **__: splits)


def adder():
    """Right only under the MG, though its wrong answers are nearer the references in words."""

    def answer(prompt, _):
        number = int(re.findall(r"What is (\d+)", prompt)[-1]) + 1
        return f"<think>#### 0</think>#### {number}" if MG_MARK in prompt else "Add one.\n#### 0"

    return ScriptedLM(Script(replies={"answer": answer}))


def run(lm, tasks, base="gsm8k", **options):
    metadata = {"longguide_base": base, "api_key": "sk-secret"}
    manager = TaskManager(include_path=str(BUILT_IN), include_defaults=False, metadata=metadata)
    return lm_eval.simple_evaluate(lm, tasks=tasks, task_manager=manager, **options)


def asked(results, task):
    return [sample["arguments"][0] for sample in results["samples"][task]]


@pytest.mark.parametrize("chat", [False, True])
def test_the_task_keeps_its_prompt_filters_and_metric_which_also_selects(chat):
    lm, tasks = adder(), ["gsm8k", "longguide_wrap", "longguide_wrap_none"]
    results = run(lm, tasks, num_fewshot=2, apply_chat_template=chat)
    learned, own = record(results, "longguide_wrap"), asked(results, "gsm8k")
    assert (learned["selected"], learned["metric"]) == ("mg", "exact_match")
    scores = [results["results"][task]["exact_match,strict-match"] for task in tasks]
    assert scores == [0, 1, 0]
    assert asked(results, "longguide_wrap_none") == own
    for (prompt, kwargs), wrapped in zip(own, asked(results, "longguide_wrap"), strict=True):
        before, _, after = prompt.rpartition("\nAnswer:")
        assert wrapped == (f"{before}\n\n{learned['guideline']}\n\nAnswer:{after}", kwargs)
    assert "must have" not in learned["learned"]["ocg"]
    assert "sk-secret" not in str(results["configs"]["longguide_wrap"])
    assert not any("#### 10" in prompt for prompt in lm.prompts)


def test_predict_only_still_selects_by_the_tasks_metric():
    learned = record(run(adder(), ["longguide_wrap"], predict_only=True), "longguide_wrap")
    assert (learned["set"], learned["selected"]) == ("wrap_gsm8k", "mg")


def test_a_metric_of_the_whole_corpus_leaves_the_choice_to_rouge(tmp_path):
    (tmp_path / "t.yaml").write_text(
        f"include: {BUILT_IN / 'gsm8k.yaml'}\ntask: t\nfilter_list: null\n"
        "metric_list: [{metric: bleu, aggregation: bleu, higher_is_better: true}]\n"
    )
    tasks = ["longguide_wrap", "longguide_wrap_plus"]
    results = run(adder(), tasks, str(tmp_path / "t.yaml"), bootstrap_iters=0)
    learned = record(results, "longguide_wrap")
    assert (learned["selected"], learned["metric"]) == ("none", "rougeL")
    assert "bleu,none" in results["results"]["longguide_wrap_plus"]


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("gsm8k_cot", "no training rows apart"),
        ("gsm8", "Did you mean 'gsm8k'"),
        ("math_word_problems", "group or a tag"),
        ("demo_longguide", "a class of its own"),
        ("output_type: multiple_choice", "its output type is multiple_choice"),
        ("training_split: test\nfewshot_split: test", "no training rows apart"),
        (None, "longguide_base"),
    ],
)
def test_a_task_that_cannot_be_wrapped_is_refused_with_the_reason(tmp_path, base, message):
    if base and ":" in base:
        (tmp_path / "t.yaml").write_text(f"include: {BUILT_IN / 'gsm8k.yaml'}\ntask: t\n{base}\n")
        base = str(tmp_path / "t.yaml")
    with pytest.raises(SettingsError, match=message):
        run(adder(), ["longguide_wrap"], base)


def test_a_refused_row_is_left_out_and_repeats_are_each_asked_once(server, tmp_path):
    def answer(prompt, _):
        number = int(re.findall(r"What is (\d+)", prompt)[-1]) + 1
        filtered = Http({"error": {"code": "content_filter"}}, 400)
        return filtered if number == 101 else f"#### {number}"

    server.script.replies["answer"] = answer
    base, task = tmp_path / "t.yaml", "longguide_wrap_none"
    base.write_text(f"include: {BUILT_IN / 'gsm8k.yaml'}\ntask: t\nrepeats: 3\n")
    options = {"model_args": server.model_args(), "apply_chat_template": True}
    for _ in range(2):
        results = run(
            "local-chat-completions", [task], str(base), gen_kwargs="do_sample=True", **options
        )
        scores = results["results"][task]
        assert (scores["exact_match,strict-match"], scores["unanswered,strict-match"]) == (1, 1)
    answered = [text for text in server.prompts("answer") if "What is 100" not in text]
    assert len(answered) == 3 * 3 + 3


def test_a_users_instruction_reaches_the_test_prompts_as_text():
    def rewrites(training):
        return Arm(instruction="Add {{ up }}.")

    own = {"task": "t", "class": WrapTask, "longguide_method": rewrites}
    assert all(
        prompt.startswith("Add {{ up }}.\n") for prompt, _ in asked(run(adder(), [own]), "t")
    )
