"""What a task's YAML says beyond the harness's own keys."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from lm_eval_longguide.data.examples import Splits
from lm_eval_longguide.data.own import OwnFile
from lm_eval_longguide.data.sets import Source
from lm_eval_longguide.errors import DataError, GuidelineError, SettingsError, first_problem
from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.harness import internals
from lm_eval_longguide.harness.discovery import TASK_FOLDER
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.prompt import Layout
from lm_eval_longguide.scoring.goal import goal_again
from lm_eval_longguide.settings import LEARNING_KEYS, Settings, read_settings
from lm_eval_longguide.store.files import load_guideline
from lm_eval_longguide.store.home import store_home


class SetSpec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str = Field(pattern=r"^[\w-]+$")
    prompt: Layout
    rows: Source | None = None
    own: OwnFile | None = None
    max_tokens: int = Field(gt=0)
    """Leaves room for an answer that no guideline holds back."""
    score: Literal["rougeL", "accuracy"] = "rougeL"
    pairwise: bool = False
    """A judge, once named, gives the win rate against the references."""

    @model_validator(mode="after")
    def _one_source(self) -> SetSpec:
        if (self.rows is None) == (self.own is None):
            raise ValueError("give either 'rows' or 'own'")
        return self


class _OwnKeys(BaseModel):
    model_config = ConfigDict(frozen=True)

    longguide_set: SetSpec
    longguide_method: Method
    longguide_url: str | None = None


@dataclass(frozen=True)
class TaskSpec:
    """A task's inputs, all read and checked before any task of the run makes a call."""

    set: SetSpec
    method: Method
    course: Course


def read_spec(config: Mapping[str, Any]) -> TaskSpec:
    try:
        own = _OwnKeys.model_validate(config)
    except ValidationError as error:
        raise SettingsError(f"Bad task {config.get('task')}: {first_problem(error)}") from None
    spec, method = own.longguide_set, own.longguide_method
    settings = task_settings(config, pairwise=spec.pairwise)
    loaded = load_for(settings, spec.name, method)
    train, test = _splits(spec, settings, own.longguide_url)
    earlier = loaded.provenance.selected_by if loaded and loaded.provenance.sha256 else None
    goal = goal_again(settings.select_by, earlier, spec.score)
    layout = layout_for(spec.prompt, settings, loaded)
    columns = spec.own.columns if spec.own else None
    return TaskSpec(
        spec, method, Course(spec.name, layout, train, test, settings, goal, loaded, columns)
    )


def task_settings(config: Mapping[str, Any], *, pairwise: bool = False) -> Settings:
    """Those in the metadata win over those beside it."""
    beside = {
        key: value
        for key, value in config.items()
        if key.startswith("longguide") and key not in _OwnKeys.model_fields
    }
    metadata = config.get("metadata") or {}
    if metadata.get("longguide_guidelines"):  # How the task would learn is then beside the point.
        beside = {key: value for key, value in beside.items() if key not in LEARNING_KEYS}
    return read_settings(beside | metadata, pairwise=pairwise)


def load_for(settings: Settings, set_name: str, method: Method) -> Guideline | None:
    if not settings.guidelines:
        return None
    path = Path(settings.guidelines).expanduser()
    guideline = load_guideline(path, set_name, method)
    if guideline.arm_for(method) is None and not (settings.reselect and method == "paper"):
        lacks = (
            "no choice among the arms ('selected')" if method == "paper" else f"no {method} text"
        )
        raise GuidelineError(
            f"The guideline for {set_name} in {path} has {lacks}. It can run these arms: "
            f"{', '.join(guideline.guides)}."
        )
    return guideline


def layout_for(usual: Layout, settings: Settings, loaded: Guideline | None) -> Layout:
    return loaded.prompt if loaded else usual.demanding(settings.constraints)


def shipped_splits(guideline: Guideline) -> Splits:
    """The rows of the set of ours that this guideline was learned on."""
    files = {path.parent.name: path for path in Path(TASK_FOLDER).glob("*/*_longguide.yaml")}
    if guideline.columns or guideline.set not in files:
        raise SettingsError(f"Name the file that holds the examples of {guideline.set}.")
    course = read_spec(internals.read_yaml(files[guideline.set])).course
    return Splits(list(course.train), list(course.test))


def _splits(spec: SetSpec, settings: Settings, paper_url: str | None) -> Splits:
    full = settings.data == "full"
    if spec.own:
        splits = spec.own.splits()
        if full or not splits.test:
            raise DataError(
                f"{spec.name} has the test rows that its set.yml keeps aside, {len(splits.test)}. "
                "Change test_size there."
            )
        return splits
    assert spec.rows
    # A set of ours names its files from our task folder; a user's names them in full.
    places = paper_url, Path(TASK_FOLDER), store_home() / "data"
    return spec.rows.splits(lambda file: file.locate(*places), full=full)
