"""Every use of a private name of the harness. `tests/harness/test_internals.py` pins each one."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def add_task_folder(folder: str) -> None:
    """Index `folder` too, unless the harness already reads it, by entry point or include path."""
    index = getattr(sys.modules.get("lm_eval.tasks._index"), "TaskIndex", None)
    if index is None:
        return  # A harness that we do not support must still run its own tasks.
    build, ours = index.build, Path(folder).resolve()

    def build_with_ours(paths: Iterable[Path], **options: Any) -> Any:
        paths = list(paths)
        already_read = any(ours.is_relative_to(Path(path).resolve()) for path in paths)
        # First, because a later folder wins: a user's task of the same name replaces ours.
        return build(paths if already_read else [ours, *paths], **options)

    index.build = staticmethod(build_with_ours)


@dataclass(frozen=True)
class Evaluation:
    """What the harness knows of a run, but does not hand to a task."""

    lm: Any
    tasks: list[Any]
    backend: str | None = None
    """The `--model` name; None where the user passed a live object."""
    model_args: Mapping[str, Any] | None = None
    output_path: str | None = None


def current_evaluation() -> Evaluation | None:
    """Read from the frames of `evaluate` and `simple_evaluate`, if one of them is calling."""
    from lm_eval.utils import simple_parse_args_string

    frames: dict[str, Mapping[str, Any]] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__") == "lm_eval.evaluator":
            frames.setdefault(frame.f_code.co_name, frame.f_locals)
        frame = frame.f_back
    if "evaluate" not in frames:
        return None
    inner, outer = frames["evaluate"], frames.get("simple_evaluate", {})
    backend = outer.get("model") if isinstance(outer.get("model"), str) else None
    arguments = outer.get("model_args") if backend else None
    return Evaluation(
        lm=inner["lm"],
        tasks=list(inner["eval_tasks"].values()),
        backend=backend,
        model_args=simple_parse_args_string(arguments) if isinstance(arguments, str) else arguments,
        output_path=getattr(outer.get("evaluation_tracker"), "output_path", None),
    )


def requests_in_flight(api_lm: Any) -> int:
    return int(max(1, api_lm._concurrent) * api_lm._batch_size)


@contextmanager
def api_seed(api_lm: Any, offset: int) -> Iterator[None]:
    """API backends send one seed with every call, which would make three draws one."""
    usual = api_lm._seed
    api_lm._seed = usual + offset
    try:
        yield
    finally:
        api_lm._seed = usual


def api_temperature(api_lm: Any, gen_kwargs: dict[str, Any]) -> float | None:
    """The temperature that the backend really sends: it overrides ours for some model names."""
    messages = [{"role": "user", "content": ""}]
    payload = api_lm._create_payload(messages, generate=True, gen_kwargs=deepcopy(gen_kwargs))
    temperature: float | None = payload.get("temperature")
    return temperature


def set_instances(task: Any, instances: list[Any]) -> None:
    task._instances = instances
