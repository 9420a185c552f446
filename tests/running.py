"""Running our tasks through the harness, without indexing its own thousands of tasks."""

import json
import os
import subprocess

from lm_eval import evaluator, simple_evaluate
from lm_eval.api.model import LM
from lm_eval.tasks import TaskManager
from scripted import LM_EVAL, TEST, Script

# The harness lists the installed packages after each evaluation, which takes longer than ours do.
evaluator.add_env_info = lambda results: None


class ScriptedLM(LM):
    """A local backend. With a `max_length` it has a tokenizer, of one token for each word."""

    def __init__(self, script=None, max_length=None, batch_size=4):
        super().__init__()
        self.script, self.batch_size, self.calls, self.chunks = (
            script or Script(),
            batch_size,
            [],
            [],
        )
        if max_length:
            self.max_length, self.tok_encode = max_length, str.split

    tokenizer_name = "scripted"

    @property
    def prompts(self):
        return [prompt for prompt, _ in self.calls]

    def generate_until(self, requests):
        assert requests
        self.chunks.append(len(requests))
        self.calls += [request.args for request in requests]
        return [self.script(request.args[0]) for request in requests]

    def apply_chat_template(self, chat_history, add_generation_prompt=True):
        return "".join(f"<{m['role']}>{m['content']}\n" for m in chat_history) + "<assistant>"

    def loglikelihood(self, requests):
        raise AssertionError("every feature must work with generate_until alone")

    loglikelihood_rolling = loglikelihood


def evaluate(model, tasks="demo_longguide", settings=None, model_args=None, **options):
    """`model` is a live object, a backend's name, or a scripted server."""
    if hasattr(model, "model_args"):
        model, model_args = "local-chat-completions", model.model_args(**(model_args or {}))
        options.setdefault("apply_chat_template", True)
    metadata = (model_args or {}) | {f"longguide_{k}": v for k, v in (settings or {}).items()}
    manager = TaskManager(include_defaults=False, metadata=metadata)
    names = tasks.split(",") if isinstance(tasks, str) else tasks
    return simple_evaluate(model, model_args, names, task_manager=manager, **options)


def record(results, task="demo_longguide"):
    return results["configs"][task]["metadata"]["longguide"]


def on_test_rows(prompts):
    return [prompt for prompt in prompts if any(row["report"] in prompt for row in TEST)]


def own_set(folder, train, test, method="paper", **prompt):
    """The config of a task on these (input, reference) rows."""
    from lm_eval_longguide.harness.task import LongGuideTask

    files = {}
    for split, rows in (("train", train), ("test", test)):
        path = folder / f"{split}.json"
        path.write_text(json.dumps([dict(zip("xyg", row, strict=False)) for row in rows]))
        files[split] = {"path": str(path)}
    group = {"group": "{{ g }}"} if len(train[0]) > 2 else {}
    return {
        "task": f"own_{method}",
        "class": LongGuideTask,
        "longguide_method": method,
        "longguide_set": {
            "name": "own",
            "max_tokens": 100,
            "prompt": {"instruction": "Do the task.", **prompt},
            "rows": {"input": "{{ x }}", "reference": "{{ y }}", **group, **files},
        },
    }


def command(server, *arguments, program=(LM_EVAL,), **model_args):
    pairs = ",".join(f"{key}={value}" for key, value in server.model_args(**model_args).items())
    model = ["--model", "local-chat-completions", "--model_args", pairs, "--apply_chat_template"]
    return [*program, *model, *map(str, arguments)]


def run(arguments, cwd, **environment):
    return subprocess.run(
        arguments, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
