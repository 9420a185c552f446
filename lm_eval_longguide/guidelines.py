"""The guideline file: readable JSON that a user may edit, and that later releases must open."""

from dataclasses import replace
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, model_validator

from lm_eval_longguide.data.columns import Columns
from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.errors import GuidelineError
from lm_eval_longguide.evidence import Evidence, Part, Provenance
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.model import Speech
from lm_eval_longguide.orders import Plus
from lm_eval_longguide.prompt import NO_GUIDE, Guide, Layout
from lm_eval_longguide.text import Lines

FORMAT_VERSION = 1

LearnedArm = Literal["none", "mg", "ocg", "mg_ocg", "general", "plus"]
Arm = Literal[LearnedArm, "refined"]
ARMS: tuple[Arm, ...] = ("none", "mg", "ocg", "mg_ocg")
"""The four that the paper chooses among."""
# What a task asks for: one arm, or the paper's choice.
Method = Literal[LearnedArm, "paper"]


class Framing(Speech):
    """The rest of the prompts with which the arms were compared."""

    demonstrations: tuple[Example, ...] = ()

    @model_validator(mode="after")
    def _demonstrations_are_answered(self) -> Framing:
        if not all(row.references for row in self.demonstrations):
            raise ValueError("each of the demonstrations needs a reference")
        return self


class Refined(Part):
    """An optimizer's text, in place of one part of an arm."""

    arm: LearnedArm
    part: Literal["guideline", "instruction"]
    text: str = Field(min_length=1)
    optimizer: str = ""

    def applied_to(self, guide: Guide) -> Guide:
        if self.part == "instruction":
            return replace(guide, instruction=self.text)
        return replace(guide, text=self.text)


def as_typed(value: object) -> object:
    """`MG-OCG`, as the paper writes it, is `mg_ocg`."""
    return value.strip().lower().replace("-", "_") if isinstance(value, str) else value


class Guideline(Part):
    format_version: Literal[1] = 1
    set: str
    selected: Annotated[Arm | None, BeforeValidator(as_typed)] = None
    mg: Lines = ()
    ocg: str | None = None
    plus: Plus | None = None
    general: str | None = None
    refined: Refined | None = None
    prompt: Layout
    columns: Columns | None = None
    framing: Framing = Field(default_factory=Framing)
    evidence: Evidence = Field(default_factory=Evidence)
    provenance: Provenance = Field(default_factory=Provenance)

    @model_validator(mode="after")
    def _selected_arm_has_text(self) -> Guideline:
        if self.selected and self.selected not in self.guides:
            raise ValueError(f"'selected' is {self.selected}, but the file lacks that text")
        return self

    @property
    def guides(self) -> dict[Arm, Guide]:
        """Every arm that the file's parts can make."""
        mg, ocg = "\n".join(self.mg).strip(), (self.ocg or "").strip()
        texts: dict[Arm, str] = {
            "mg": mg,
            "ocg": ocg,
            "mg_ocg": mg and ocg and f"{mg}\n{ocg}",
            "general": (self.general or "").strip(),
        }
        guides: dict[Arm, Guide] = {"none": NO_GUIDE}
        guides |= {arm: Guide(text) for arm, text in texts.items() if text}
        if self.plus:
            guides["plus"] = self.plus.guide
        if self.refined and self.refined.arm in guides:
            guides["refined"] = self.refined.applied_to(guides[self.refined.arm])
        return guides

    @property
    def texts(self) -> dict[Arm, str]:
        return {arm: guide.pattern for arm, guide in self.guides.items()}

    @property
    def rivals(self) -> list[Arm]:
        """The arms that step 5 compares: the paper's, and whichever the file selects."""
        return [arm for arm in self.guides if arm in ARMS or arm == self.selected]

    @property
    def sha256(self) -> str:
        """Covers what reaches a prompt, and nothing else."""
        parts = {"selected", "mg", "ocg", "plus", "general", "refined", "prompt"}
        return fingerprint(self.model_dump(include=parts, exclude_defaults=True))

    @property
    def seal(self) -> str:
        return fingerprint([self.sha256, self.framing.model_dump(exclude_defaults=True)])

    @property
    def edited(self) -> bool:
        """A file that was never learned counts as edited."""
        return self.seal != self.provenance.sha256

    def arm_for(self, method: Method) -> Arm | None:
        """The arm that a task of this method uses, if this guideline holds it."""
        arm = self.selected if method == "paper" else method
        return arm if arm in self.guides else None

    def arm_in_use(self, asked: str | None = None) -> Arm:
        """The arm that a command uses. Where tasks ran single arms, the last of those."""
        ran = [arm for arm in self.guides if arm in self.provenance.methods]
        wanted = as_typed(asked) or self.selected or (ran or list(self.guides))[-1]
        for arm in self.guides:
            if arm == wanted:
                return arm
        raise GuidelineError(f"The guideline has no arm {asked}, only {', '.join(self.guides)}.")

    def changed(self, **fields: object) -> Guideline:
        return self.model_copy(update=fields)

    def with_evidence(self, **fields: object) -> Guideline:
        return self.changed(evidence=self.evidence.model_copy(update=fields))
