"""Models that need no harness: a plain function, or a chat API."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.model import (
    USUAL_TRIES,
    Capacity,
    Identity,
    Prompt,
    Reply,
    Request,
    Speech,
    as_text,
)
from lm_eval_longguide.models.failures import error_of, note_keys
from lm_eval_longguide.models.server import Payload, Server, body_of
from lm_eval_longguide.models.thinking import read_reply
from lm_eval_longguide.text import estimate_tokens

if TYPE_CHECKING:
    import openai

_CLIENTS_OWN_RETRIES = 2


class _Client:
    """Neither kind tells its window, so no answer's prompt is cut."""

    speech: Speech

    def key(self, request: Request) -> str:
        return fingerprint([vars(request), self.speech.model_dump()])

    def room(self, max_tokens: int | None) -> None:
        return None

    def count_tokens(self, prompt: Prompt) -> int:
        return estimate_tokens(as_text(prompt))


class FunctionModel(_Client):
    def __init__(
        self, function: Callable[[str], str | None], name: str, speech: Speech, connections: int
    ) -> None:
        self._function, self.speech, self.capacity = function, speech, Capacity(connections)
        public = {"backend": "function", "model": name}
        self.identity = Identity(public, fingerprint(public)[:24], checked=False)
        self.decoding: dict[str, Any] = {}
        note_keys("", ())

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        try:
            text = self._function(as_text(self.speech.turns(requests[0].prompt)))
        except Exception as raised:  # The function may well call a server.
            if error := error_of(raised):
                raise error from None
            raise
        if not isinstance(text, str | None):
            raise ModelError(f"The model's function must return text, not {type(text).__name__}.")
        return [read_reply(text)]


class ChatModel(_Client):
    def __init__(
        self, server: Server, name: str, address: str, speech: Speech, capacity: Capacity
    ) -> None:
        self._server, self._name, self.speech, self.capacity = server, name, speech, capacity
        public = {"backend": "openai", "model": name}
        self.identity = Identity(public, fingerprint([public, address])[:24], checked=False)
        self.decoding = {"greedy": True, "temperature": 0.0, "max_tokens": speech.max_tokens}

    def send(self, requests: Sequence[Request]) -> list[Reply]:
        (request,) = requests
        messages = [turn._asdict() for turn in self.speech.turns(request.prompt)]
        payload = {"model": self._name, "messages": messages, "temperature": request.temperature}
        cap = max(request.max_tokens or 0, self.speech.max_tokens or 0)
        return [self._server.complete(payload | ({"max_tokens": cap} if cap else {}))]


def openai_model(client: openai.OpenAI, name: str, speech: Speech, connections: int) -> ChatModel:
    """The client gives the address, the key and the timeout. The retries are ours."""
    note_keys(str(client.base_url), [client.api_key])
    create = client.with_options(max_retries=0).chat.completions.with_raw_response.create

    def post(payload: Payload) -> Any:
        response = create(**payload).http_response
        return body_of(response.status_code, response.content, response.headers)

    tries = USUAL_TRIES if client.max_retries == _CLIENTS_OWN_RETRIES else client.max_retries + 1
    capacity = Capacity(connections, tries=tries)
    return ChatModel(Server(post), name, str(client.base_url), speech, capacity)
