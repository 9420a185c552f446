"""What learning needs from a language model: a batch of prompts in, replies out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import regex
from pydantic import BaseModel, ConfigDict

WAVES = 4
"""Full batches in a chunk: more leave fewer connections idle, fewer lose less to a kill."""


class Turn(NamedTuple):
    role: Literal["system", "user", "assistant"]
    content: str


Prompt = tuple[Turn, ...]
Flaw = Literal["null", "empty", "refused", "cut_off"]
FINISH_FLAWS: dict[object, Flaw] = {
    # OpenAI's finish_reason
    "length": "cut_off",
    "content_filter": "refused",
    # Anthropic's stop_reason
    "max_tokens": "cut_off",
    "model_context_window_exceeded": "cut_off",
    "refusal": "refused",
}


@dataclass(frozen=True)
class Request:
    prompt: Prompt
    max_tokens: int | None = None
    """None asks for an answer to the task, decoded exactly as the test rows are."""
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Reply:
    text: str
    flaw: Flaw | None = None

    @property
    def usable(self) -> str:
        """The part that may be learned from: no refusal, and no line that was broken off."""
        if self.flaw == "cut_off":
            return self.text.rpartition("\n")[0]
        return "" if self.flaw else self.text


class Speech(BaseModel):
    """How a task's prompts are put to a model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    system_instruction: str | None = None
    chat_template: bool = False
    multiturn: bool = False
    max_tokens: int | None = None
    """The cap on an answer."""

    def turns(self, prompt: Prompt) -> Prompt:
        if not self.multiturn:
            prompt = (Turn("user", as_text(prompt)),)
        system = self.system_instruction
        return (Turn("system", system), *prompt) if system else prompt


@dataclass(frozen=True)
class Identity:
    public: dict[str, str]
    key: str
    checked: bool
    """False for a server or a live object, which can change behind the same name."""


class Model(Protocol):
    identity: Identity
    speech: Speech

    @property
    def decoding(self) -> dict[str, Any]:
        """How answers are really decoded, which is not always as asked."""

    @property
    def chunk_size(self) -> int:
        """How many requests keep the backend's connections or batches full."""

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        """One reply for each request. The requests of one call share their seed."""

    def key(self, request: Request) -> str:
        """A fingerprint of everything that is sent for this request."""

    def room(self, max_tokens: int | None) -> int | None:
        """The tokens that a prompt may take beside such a reply; None where no limit is known."""

    def count_tokens(self, prompt: Prompt) -> int: ...


def as_text(prompt: Prompt) -> str:
    """The turns as one text, for a model without a chat template."""
    joined = "".join(
        f"{' ' if turn.role == 'assistant' else chr(10) * 2}{turn.content}" for turn in prompt
    )
    return joined.removeprefix("\n\n")


# Decoded without its special tokens, the analysis channel runs straight into its first word.
_THINKING_START = regex.compile(
    r"\s*(?:<think(?:ing)?>|\[THINK\]|◁think▷|<\|channel\|>analysis|analysis\p{Lu})"
)
_THINKING_END = regex.compile(
    r"</think(?:ing)?>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>|assistantfinal"
)
_REFUSAL = regex.compile(
    r"(?:(?:I['’]m|I am) sorry|sorry|I apologi[sz]e|as an AI[\w ]{0,20})?[,.]? ?(?:but )?"
    r"I(?: can['’]t| cannot| won['’]t| must decline to|(?:['’]m| am) (?:unable|not able) to) "
    r"(?:assist|comply|fulfil|help with (?:that|this)|provide)",
    regex.IGNORECASE,
)


def read_reply(raw: str | None, flaw: Flaw | None = None) -> Reply:
    """Drop the thinking, and note what is odd. `flaw` is what the backend itself reported."""
    # Some chat templates open the thinking block themselves, so only its end is in the reply.
    text = _THINKING_END.split(raw or "")[-1].strip()
    # A token cap can split an emoji, and half of one cannot be written to a file.
    text = text.encode(errors="replace").decode()
    if _THINKING_START.match(text):
        return Reply("", "cut_off")
    if flaw is None and not text:
        flaw = "null" if raw is None else "empty"
    if flaw is None and _REFUSAL.match(text):
        flaw = "refused"
    return Reply(text, flaw)
