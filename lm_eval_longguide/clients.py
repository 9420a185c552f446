"""Models that need no harness: a plain function, or an `openai` client."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import openai

from lm_eval_longguide.errors import ModelError, RejectedError
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.model import (
    FINISH_FLAWS,
    WAVES,
    Identity,
    Prompt,
    Reply,
    Request,
    Speech,
    as_text,
    read_reply,
)
from lm_eval_longguide.text import estimate_tokens


class _Client:
    """Neither kind tells its window, so no answer's prompt is cut."""

    def __init__(self, speech: Speech, connections: int) -> None:
        self.speech, self._connections = speech, connections

    @property
    def chunk_size(self) -> int:
        return WAVES * self._connections if self._connections > 1 else 1

    def generate(self, requests: Sequence[Request]) -> list[Reply]:
        if self._connections == 1:  # In the caller's thread, as a user's function may need.
            return [self._send(request) for request in requests]
        with ThreadPoolExecutor(self._connections) as pool:
            return list(pool.map(self._send, requests))

    def key(self, request: Request) -> str:
        return fingerprint([vars(request), self.speech.model_dump()])

    def room(self, max_tokens: int | None) -> None:
        return None

    def count_tokens(self, prompt: Prompt) -> int:
        return estimate_tokens(as_text(prompt))

    def _send(self, request: Request) -> Reply:
        raise NotImplementedError


class FunctionModel(_Client):
    def __init__(
        self, function: Callable[[str], str | None], name: str, speech: Speech, connections: int
    ) -> None:
        super().__init__(speech, connections)
        self._function = function
        public = {"backend": "function", "model": name}
        self.identity = Identity(public, fingerprint(public)[:24], checked=False)
        self.decoding: dict[str, Any] = {}

    def _send(self, request: Request) -> Reply:
        text = self._function(as_text(self.speech.turns(request.prompt)))
        if not isinstance(text, str | None):
            raise ModelError(f"The model's function must return text, not {type(text).__name__}.")
        return read_reply(text)


class OpenAIModel(_Client):
    def __init__(self, client: openai.OpenAI, name: str, speech: Speech, connections: int) -> None:
        super().__init__(speech, connections)
        self._client, self._name = client, name
        self._refused: set[str] = set()
        public = {"backend": "openai", "model": name}
        self.identity = Identity(public, fingerprint([public, str(client.base_url)])[:24], False)

    @property
    def decoding(self) -> dict[str, Any]:
        greedy = "temperature" not in self._refused
        cap = self.speech.max_tokens
        return {"greedy": greedy, "temperature": 0.0 if greedy else None, "max_tokens": cap}

    def _send(self, request: Request) -> Reply:
        cap = "max_completion_tokens" if "max_tokens" in self._refused else "max_tokens"
        options: dict[str, Any] = {cap: max(request.max_tokens or 0, self.speech.max_tokens or 0)}
        if "temperature" not in self._refused:
            options["temperature"] = request.temperature
        try:
            return complete(self._client, self._name, self.speech.turns(request.prompt), options)
        except openai.APIError as error:
            # OpenAI's reasoning models refuse these two, one at a time.
            if error.param in options.keys() & {"max_tokens", "temperature"}:
                self._refused.add(str(error.param))
                return self._send(request)
            kind = RejectedError if isinstance(error, openai.BadRequestError) else ModelError
            raise kind(f"The model {self._name} {describe(error)}.") from None


def complete(client: openai.OpenAI, model: str, prompt: Prompt, options: dict[str, Any]) -> Reply:
    messages: Any = [turn._asdict() for turn in prompt]
    try:
        response = client.chat.completions.create(model=model, messages=messages, **options)
    except json.JSONDecodeError:
        return read_reply(None)
    # The client does not check a response, and a filtered one may lack its message.
    choice = (getattr(response, "choices", None) or [None])[0]
    message, ending = getattr(choice, "message", None), getattr(choice, "finish_reason", None)
    text = getattr(message, "content", None)
    flaw = "refused" if getattr(message, "refusal", None) else FINISH_FLAWS.get(ending)
    return read_reply(text if isinstance(text, str) else None, flaw)


def describe(error: openai.APIError) -> str:
    # Not the error's own text: servers quote the key that they refuse.
    if isinstance(error, openai.APIStatusError):
        return f"answered HTTP {error.status_code}"
    return f"gave no answer ({type(error).__name__})"
