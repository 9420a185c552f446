"""A harness backend as our `Model`, framed and decoded as one task's test rows are."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lm_eval_longguide.errors import SettingsError
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.harness.endings import Ended
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.learning.prompts import PLAIN_CUE
from lm_eval_longguide.model import Flaw, Prompt, Reply, Request, Turn, as_text, read_reply
from lm_eval_longguide.prompt import Layout, paragraphs
from lm_eval_longguide.text import estimate_tokens

# Without a stop the harness uses a blank line, and Anthropic's API refuses a blank one.
IDLE_STOP = "<|endoftext|>"
MOST_STOPS = 4
_CAP_ALIASES = ("max_new_tokens", "max_tokens", "max_completion_tokens")
# What a server's own chat template may add: a default system prompt, and marks around each turn.
_TEMPLATE_TOKENS, _TURN_TOKENS = 48, 8


@dataclass(frozen=True)
class Chat:
    """The harness's options for turning turns into what the backend takes."""

    template: Callable[..., Any] | None = None
    system_instruction: str | None = None
    multiturn: bool = False


class HarnessModel:
    def __init__(
        self,
        backend: Backend,
        chat: Chat,
        layout: Layout,
        gen_kwargs: Mapping[str, Any],
        usual_cap: int,
    ) -> None:
        """`usual_cap` is the task's own token cap, before the user's `--gen_kwargs`."""
        if backend.is_chat_api and chat.template is None:
            raise SettingsError("A chat API takes messages, not text: add --apply_chat_template.")
        self.backend, self.chat = backend, chat
        # A model without a chat template goes on to invent the next example.
        next_example = [] if chat.template else [f"\n\n{layout.input_label}"]
        self.answer_kwargs = _answer_kwargs(gen_kwargs, next_example)
        cap = self.answer_kwargs["max_gen_toks"]
        # Whoever raises the cap for a reasoning model needs that room in learning too.
        self._least_cap = cap if cap > usual_cap else 0
        if cap == usual_cap:
            self.answer_kwargs["max_gen_toks"] = self._within_window(cap)
        self._opens_thinking = str(self.render((Turn("user", "?"),))).rstrip().endswith("<think>")

    @property
    def chunk_size(self) -> int:
        return self.backend.chunk_size

    @property
    def decoding(self) -> dict[str, Any]:
        """How answers are really decoded, which is not always as asked."""
        temperature = self.backend.temperature_used(self.answer_kwargs)
        cap = None if self.backend.is_kind("GGUFLM") else self.answer_kwargs["max_gen_toks"]
        return {"greedy": temperature == 0, "temperature": temperature, "max_tokens": cap}

    def render(self, prompt: Prompt) -> Any:
        """A string, or the harness's wrapper of a chat API's messages."""
        turns = self._turns(prompt)
        if self.chat.template is None:
            return as_text(turns)
        return self.chat.template([turn._asdict() for turn in turns], add_generation_prompt=True)

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        calls = [self._call(request) for request in requests]
        raw = self.backend.generate(calls, requests[0].seed)
        return [self.read(text, call[1]) for text, call in zip(raw, calls, strict=True)]

    def read(self, raw: str | None, gen_kwargs: Mapping[str, Any]) -> Reply:
        if isinstance(raw, Ended):
            text, flaw = None if raw.null else str(raw), raw.flaw
        else:
            text, flaw = raw, self._flaw_by_length(raw, gen_kwargs["max_gen_toks"])
        if self._opens_thinking and flaw == "cut_off" and "</think>" not in (text or ""):
            return Reply("", flaw)
        return read_reply(text, flaw)

    def key(self, request: Request) -> str:
        return fingerprint([*self._call(request), request.seed])

    def room(self, max_tokens: int | None) -> int | None:
        window = self.backend.window
        if window is None or self.backend.is_seq2seq:
            return window
        return window - int(self._kwargs(max_tokens, 0.0)["max_gen_toks"])

    def count_tokens(self, prompt: Prompt) -> int:
        # Learning prompts may get a cue, and tokenizers may add marks at either end.
        slack = 6
        if self.backend.has_tokenizer and isinstance(rendered := self.render(prompt), str):
            return self.backend.count_tokens(rendered) + slack
        turns = self._turns(prompt)
        return _TEMPLATE_TOKENS + sum(
            _TURN_TOKENS + estimate_tokens(turn.content) for turn in turns
        )

    def _turns(self, prompt: Prompt) -> Prompt:
        if not self.chat.multiturn:
            prompt = (Turn("user", as_text(prompt)),)
        system = self.chat.system_instruction
        return (Turn("system", system), *prompt) if system else prompt

    def _call(self, request: Request) -> tuple[Any, dict[str, Any]]:
        prompt = request.prompt
        if request.max_tokens is not None and self.chat.template is None:
            prompt = (Turn("user", paragraphs(as_text(prompt), PLAIN_CUE)),)
        return self.render(prompt), self._kwargs(request.max_tokens, request.temperature)

    def _kwargs(self, max_tokens: int | None, temperature: float) -> dict[str, Any]:
        if max_tokens is None:
            return self.answer_kwargs
        return self.answer_kwargs | {
            "until": [IDLE_STOP],
            "max_gen_toks": max(self._within_window(max_tokens), self._least_cap),
            "temperature": temperature,
            "do_sample": temperature > 0,
        }

    def _within_window(self, cap: int) -> int:
        """Our own caps leave at least half of a small window to the prompt."""
        window = self.backend.window
        return cap if window is None or self.backend.is_seq2seq else min(cap, window // 2)

    def _flaw_by_length(self, text: str | None, cap: int) -> Flaw | None:
        """Local backends do not say why a reply ended, but one that fills the cap was cut off."""
        if text and self.backend.has_tokenizer and self.backend.count_tokens(text) >= cap - 1:
            return "cut_off"
        return None


def _answer_kwargs(given: Mapping[str, Any], more_stops: list[str]) -> dict[str, Any]:
    """Spell the decoding so that every backend takes it the same way."""
    kwargs = dict(given)
    for alias in _CAP_ALIASES:
        kwargs["max_gen_toks"] = int(kwargs.pop(alias, kwargs["max_gen_toks"]))
    temperature = float(kwargs.get("temperature", 0.0))
    kwargs["do_sample"] = kwargs.get("do_sample", temperature > 0)
    kwargs["temperature"] = (temperature or 1.0) if kwargs["do_sample"] else 0.0
    until = kwargs.get("until") or []
    stops = [until] if isinstance(until, str) else list(until)
    if not any(stop.strip() for stop in stops):
        stops.append(IDLE_STOP)
    if len(stops) > MOST_STOPS:
        raise SettingsError(f"until has {len(stops)} stops, and APIs take at most {MOST_STOPS}.")
    # The harness may add the model's own end mark.
    return kwargs | {"until": stops + more_stops if len(stops) < MOST_STOPS - 1 else stops}
