"""Every use of a private name of the harness. `tests/harness/test_internals.py` pins each one."""

import inspect
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy, deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def add_task_folder(folder: str) -> None:
    """Index `folder` too, unless the harness already reads it as an include path."""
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


def _callers_in(module: str) -> dict[str, Mapping[str, Any]]:
    """The variables of each of that module's functions that is calling us."""
    frames: dict[str, Mapping[str, Any]] = {}
    frame = inspect.currentframe()
    while frame:
        if frame.f_globals.get("__name__") == module:
            frames.setdefault(frame.f_code.co_name, frame.f_locals)
        frame = frame.f_back
    return frames


def task_config(name: str) -> dict[str, Any]:
    """From the index of the manager that is loading us, as a second one would take seconds."""
    from lm_eval.tasks import TaskManager
    from lm_eval.tasks._index import TaskIndex

    from lm_eval_longguide.errors import SettingsError, nearest

    manager = (
        _callers_in("lm_eval.tasks.manager").get("_load_spec", {}).get("self") or TaskManager()
    )
    entry = manager._entry(name) or TaskIndex.entry_from_path(Path(name))
    if entry is None:
        meant = nearest(name, manager.all_subtasks)
        raise SettingsError(f"There is no task {name!r}. Did you mean {meant!r}?")
    if entry.kind.name not in ("TASK", "PY_TASK"):
        raise SettingsError(f"{name} is a group or a tag. Name one of its tasks.")
    config = manager._factory._load_full_config(entry)
    return {k: v for k, v in config.items() if k not in ("tag", "group", "task_list")}


def read_yaml(path: Path) -> dict[str, Any]:
    """With its includes."""
    from lm_eval.tasks._yaml_loader import load_yaml

    return dict(load_yaml(path, resolve_func=False))


def with_own_config(task: Any) -> Any:
    task._config = copy(task._config)
    return task


def filtered(task: Any, instance: Any) -> Any:
    """The instance's reply after the task's first filter."""
    first = task._filters[0]
    first.apply([instance])
    return instance.filtered_resps[first.name]


def current_evaluation() -> Evaluation | None:
    """Read from the frames of `evaluate` and `simple_evaluate`, if one of them is calling."""
    from lm_eval.utils import simple_parse_args_string

    frames = _callers_in("lm_eval.evaluator")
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
