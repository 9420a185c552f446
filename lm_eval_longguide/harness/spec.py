"""What a task's YAML says beyond the harness's own keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.data.sets import Source
from lm_eval_longguide.errors import GuidelineError, SettingsError, first_problem
from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.harness.discovery import TASK_FOLDER
from lm_eval_longguide.prompt import Layout
from lm_eval_longguide.settings import Settings, read_settings
from lm_eval_longguide.store.files import load_guideline
from lm_eval_longguide.store.home import store_home


class SetSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[\w-]+$")
    prompt: Layout
    rows: Source
    max_tokens: int = Field(gt=0)
    """Leaves room for an answer that no guideline holds back."""


class _OwnKeys(BaseModel):
    model_config = ConfigDict(frozen=True)

    longguide_set: SetSpec
    longguide_method: Method
    longguide_url: str | None = None


OWN_KEYS = tuple(_OwnKeys.model_fields)


@dataclass(frozen=True)
class TaskSpec:
    """A task's inputs, all read and checked before any task of the run makes a call."""

    set: SetSpec
    method: Method
    settings: Settings
    train: list[Example]
    test: list[Example]
    loaded: Guideline | None

    @cached_property
    def layout(self) -> Layout:
        return self.loaded.prompt if self.loaded else self.set.prompt


def read_spec(config: Mapping[str, Any]) -> TaskSpec:
    metadata = config.get("metadata") or {}
    beside = {key: value for key, value in config.items() if key.startswith("longguide")}
    settings = read_settings({k: v for k, v in beside.items() if k not in OWN_KEYS} | metadata)
    try:
        own = _OwnKeys.model_validate(beside)
    except ValidationError as error:
        raise SettingsError(f"Bad task {config.get('task')}: {first_problem(error)}") from None
    spec, method = own.longguide_set, own.longguide_method
    loaded = _load(Path(settings.guidelines), spec.name, method) if settings.guidelines else None
    # A set of ours names its files from our task folder; a user's names them in full.
    train, test = (
        spec.rows.read(file, own.longguide_url, Path(TASK_FOLDER), store_home() / "data")
        for file in (spec.rows.train, spec.rows.test)
    )
    return TaskSpec(spec, method, settings, train, test, loaded)


def _load(path: Path, set_name: str, method: Method) -> Guideline:
    guideline = load_guideline(path.expanduser(), set_name)
    if guideline.arm_for(method) is None:
        lacks = (
            "no choice among the arms ('selected')" if method == "paper" else f"no {method} text"
        )
        raise GuidelineError(
            f"The guideline for {set_name} in {path} has {lacks}. It can run these arms: "
            f"{', '.join(guideline.texts)}. Learn with {set_name}_longguide to get them all."
        )
    return guideline
