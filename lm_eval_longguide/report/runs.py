"""One of our tasks in one results file, and what makes two of them comparable."""

from dataclasses import dataclass, fields
from pathlib import Path

from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.record import LOWER_IS_BETTER, UNANSWERED, Record


@dataclass(frozen=True)
class Conditions:
    """Scores are ranked together only where all of these agree."""

    set: str
    metric: str
    shots: int
    rows: str
    data: str
    scorer: str
    task_version: str
    instruction: str

    @property
    def sign(self) -> int:
        return -1 if LOWER_IS_BETTER in self.scorer else 1

    def differences(self, other: Conditions) -> list[str]:
        pairs = {
            field.name.replace("_", " "): (getattr(self, field.name), getattr(other, field.name))
            for field in fields(self)
        }
        return [f"{name} ({a} against {b})" for name, (a, b) in pairs.items() if a != b]


@dataclass(frozen=True)
class Samples:
    """What `--log_samples` kept, in the order of the rows."""

    rows: tuple[Example, ...]
    answers: tuple[str | None, ...]
    """None where the row has no answer."""
    scores: tuple[float | None, ...]
    words: tuple[int, ...]

    @property
    def groups(self) -> list[str | int]:
        return [row.group or index for index, row in enumerate(self.rows)]


@dataclass(frozen=True)
class ResultsFile:
    path: Path
    folder: Path
    """The folder that the user chose, without the one that the harness names after `model_args`."""
    date: float


@dataclass(frozen=True, eq=False)
class Result:
    file: ResultsFile
    task: str
    record: Record
    conditions: Conditions
    setup: dict[str, str]
    """How the model was asked: decoding, chat template and system instruction."""
    seeds: tuple[int, int | None]
    score: float
    stderr: float | None
    unscored: int
    """Answers whose verdict could not be read, and that the score leaves out."""
    samples: Samples | None

    @property
    def unanswered(self) -> int:
        return self.record.answers.get(UNANSWERED, 0)

    @property
    def weights_known(self) -> bool:
        """If not, the name is all there is, and a server can give one name to several models."""
        return "weights" in self.record.model
