"""The guideline file: readable JSON that a user may edit, and that later releases must open."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.prompt import Layout
from lm_eval_longguide.text import Unit, tidy

FORMAT_VERSION = 1

Arm = Literal["none", "mg", "ocg", "mg_ocg"]
ARMS: tuple[Arm, ...] = get_args(Arm)
# What a task asks for: one arm, or the paper's choice among them.
Method = Literal[Arm, "paper"]


class _Part(BaseModel):
    # A misspelt key in an edited file must not be passed over in silence.
    model_config = ConfigDict(extra="forbid", frozen=True)


class Metric(_Part):
    name: str
    definition: str | None = None
    score: float | None = None
    """The references' mean rating from 1 to 5; None where step 2 was skipped or unread."""
    rows_scored: int = 0


class Span(_Part):
    min: int
    max: int
    mean: float


class Lengths(_Part):
    sentences: Span
    length: Span
    unit: Unit


class Evidence(_Part):
    """What the guideline was made from. Editing it changes no prompt."""

    metrics: tuple[Metric, ...] = ()
    lengths: Lengths | None = None
    training_scores: dict[Arm, float] = {}
    why_no_mg: str | None = None
    without: tuple[str, ...] = ()


class Provenance(_Part):
    package_version: str = ""
    model: dict[str, str] = {}
    decoding: dict[str, Any] = {}
    seed: int = 0
    train_rows: int = 0
    train_sha256: str = ""
    rows_set_aside: int = 0
    calls: dict[str, int] = {}
    """The replies that each step needed, whether paid for or found in the store."""
    replies: dict[str, int] = {}
    """How many of them were odd or unread, and how many prompts were cut."""


class Framing(_Part):
    """The rest of the prompts with which the arms were compared."""

    demonstrations: tuple[Example, ...] = ()
    system_instruction: str | None = None
    chat_template: bool = False
    multiturn: bool = False


def _as_typed(value: object) -> object:
    """`MG-OCG`, as the paper writes it, is `mg_ocg`."""
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


def _as_lines(value: object) -> object:
    return tidy(value).splitlines() if isinstance(value, str) else value or ()


class Guideline(_Part):
    format_version: Literal[1] = 1
    set: str
    selected: Annotated[Arm | None, BeforeValidator(_as_typed)] = None
    mg: Annotated[tuple[str, ...], BeforeValidator(_as_lines)] = ()
    ocg: str | None = None
    prompt: Layout
    framing: Framing = Field(default_factory=Framing)
    evidence: Evidence = Field(default_factory=Evidence)
    provenance: Provenance = Field(default_factory=Provenance)

    @model_validator(mode="after")
    def _selected_arm_has_text(self) -> "Guideline":
        if self.selected and self.selected not in self.texts:
            raise ValueError(f"'selected' is {self.selected}, but the file lacks that text")
        return self

    @property
    def texts(self) -> dict[Arm, str]:
        return arm_texts(self.mg, self.ocg)

    @property
    def sha256(self) -> str:
        """Covers what reaches a prompt, and nothing else."""
        return fingerprint([self.selected, self.texts, self.prompt.model_dump()])

    def arm_for(self, method: Method) -> Arm | None:
        """The arm that a task of this method uses, if this guideline holds it."""
        arm = self.selected if method == "paper" else method
        return arm if arm in self.texts else None


def arm_texts(mg_lines: tuple[str, ...], ocg: str | None) -> dict[Arm, str]:
    """The text of every arm that these parts can make."""
    mg, ocg = "\n".join(mg_lines).strip(), (ocg or "").strip()
    texts: dict[Arm, str] = {"mg": mg, "ocg": ocg, "mg_ocg": mg and ocg and f"{mg}\n{ocg}"}
    return {"none": "", **{arm: text for arm, text in texts.items() if text}}
