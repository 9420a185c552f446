"""Pins what we assume of the harness beyond its public interface."""

import ast
from pathlib import Path

import lm_eval
import pytest
from lm_eval.loggers import EvaluationTracker
from lm_eval.models.openai_completions import LocalChatCompletion
from lm_eval.tasks import TaskManager
from running import ScriptedLM, evaluate
from scripted import Script

from lm_eval_longguide.core.errors import ModelError
from lm_eval_longguide.harness import discovery, internals


def demo_task(name="demo_longguide_ocg"):
    return TaskManager(include_defaults=False).load(name)["tasks"][name]


def test_the_frames_give_the_model_the_tasks_and_the_output_folder(tmp_path):
    seen = []
    lm = ScriptedLM(
        Script(replies={"all": lambda *_: seen.append(internals.current_evaluation()) or "a"})
    )
    tracker = EvaluationTracker(output_path=str(tmp_path))
    evaluate(lm, "demo_longguide_none,demo_longguide_ocg", limit=1, evaluation_tracker=tracker)
    assert seen[0].lm is lm
    assert [task.task_name for task in seen[0].tasks] == [
        "demo_longguide_none",
        "demo_longguide_ocg",
    ]
    assert (seen[0].backend, seen[0].output_path) == (None, str(tmp_path))
    assert internals.current_evaluation() is None


def test_evaluate_works_without_simple_evaluate():
    results = lm_eval.evaluate(
        ScriptedLM(Script("ocg")), {"tasks": {"demo_longguide_ocg": demo_task()}}
    )
    assert results["results"]["demo_longguide_ocg"]["rougeL,none"] == 100


def test_requests_need_a_model_from_the_harness_or_from_bind():
    task = demo_task()
    with pytest.raises(ModelError, match=r"task\.bind\(lm\)"):
        task.build_all_requests()
    task.bind(ScriptedLM()).build_all_requests(limit=2)
    assert ["must have" in instance.args[0] for instance in task.instances] == [True, True]
    for instance in task.instances:
        instance.resps.append("<think>Hmm.</think>Done.")
    task.apply_filters()
    assert task.instances[0].filtered_resps == {"none": "Done."}


def test_api_backends_keep_their_seed_connections_and_payload_where_we_look(server):
    lm = LocalChatCompletion(**server.model_args(num_concurrent=7, seed=10))
    assert internals.requests_in_flight(lm) == 7
    prompt = lm.apply_chat_template([{"role": "user", "content": "Hello"}])
    lm.model_call([prompt], gen_kwargs={})
    assert internals.api_payload(lm, prompt, {}, 0) | {"text": "Hello"} == server.requests[0]
    assert internals.api_payload(lm, prompt, {}, 2)["seed"] == 12


def test_our_folder_is_indexed_once_and_a_users_task_wins(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("lm_eval.tasks._index.log.warning", lambda *line: warnings.append(line))
    assert (
        "longguide"
        in TaskManager(include_defaults=False, include_path=discovery.TASK_FOLDER).all_groups
    )
    assert not warnings
    (tmp_path / "mine.yaml").write_text("task: demo_longguide\n")
    index = TaskManager(include_defaults=False, include_path=str(tmp_path)).task_index
    assert index["demo_longguide"].yaml_path == tmp_path / "mine.yaml"


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("vllm_causallms", "VLLM"),
        ("sglang_causallms", "SGLangLM"),
        ("huggingface", "HFLM"),
        ("gguf", "GGUFLM"),
        ("anthropic_llms", "AnthropicChat"),
    ],
)
def test_the_backends_that_we_tell_by_name_still_have_it(module, name):
    source = (Path(lm_eval.__file__).parent / "models" / f"{module}.py").read_text(encoding="utf-8")
    assert name in [node.name for node in ast.parse(source).body if isinstance(node, ast.ClassDef)]
