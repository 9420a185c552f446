"""What a results file holds for each task, at `configs.<task>.metadata.longguide`."""

from typing import Any, Literal

from pydantic import BaseModel

from lm_eval_longguide.evidence import Cost
from lm_eval_longguide.guidelines import Arm, Guideline, Method

UNANSWERED = "unanswered"
"""Names the count of rows without an answer, among a task's scores and in its record."""


class Shots(BaseModel):
    asked: int
    used: int
    """Fewer than asked where the training rows cannot give so many."""


class Window(BaseModel):
    prompt_tokens: int | None = None
    """The most that a prompt may take; None where no limit is known, and nothing is cut."""
    guideline_tokens: int = 0
    """Kept free in every arm."""
    inputs_shortened: int = 0
    demonstrations_dropped: int = 0


class Record(BaseModel):
    format_version: Literal[1] = 1
    set: str
    wraps: str | None = None
    method: Method
    selected: Arm
    guideline: str
    calls: int
    """Learning calls that this run paid for and this task needed. The arms of a set share them."""
    calls_reused: int
    calls_of_set: int
    """What this run paid for all those arms together."""
    training_scores: dict[str, float]
    guideline_sha256: str
    guideline_file: str | None
    loaded: bool
    data_sha256: dict[Literal["train", "test"], str]
    rows_sha256: str
    """Covers the test rows that were answered, so it shows `--limit` and `--samples`."""
    inputs_sha256: str
    """Covers the prompts without their guideline. Arms that can be compared share it."""
    metric: str
    """The score to compare this set by."""
    scorer: str
    """How the scores were made."""
    extra_scorers: dict[str, str] = {}
    """The same for `bertscore` and `judge`, where they were asked for."""
    model: dict[str, str]
    seed: int
    decoding: dict[str, Any]
    shots: Shots
    window: Window
    answers: dict[str, int]
    """The test rows in all, those of each flaw, and those left out of the scores as unanswered."""
    cost: dict[Literal["learning", "test"], Cost] = {}
    """Of this task. Where arms share a call, each counts it."""
    learned: Guideline
