"""A request that got no reply, and what that says of the next try and of other prompts."""

import json
import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from lm_eval_longguide.core.errors import ModelError

MOST_WORDS_SHOWN = 400
SHORTEST_SECRET = 8

_FILTER = re.compile(
    r"content.?(?:filter|polic|management|moderation)|moderation|flagged|usage polic|safety"
    r"|inappropriate|prohibited|data_inspection|content exists risk",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"context.?(?:length|size|window)|too (?:long|large)", re.IGNORECASE)
# Some servers answer 400 to these, although no other prompt would fare better.
_ACCOUNT = re.compile(r"credit|quota|billing|balance|api.?key", re.IGNORECASE)
_OF_ONE_REQUEST = (400, 413, 422)
_PASSING = (408, 409, 425, 429)
_OF_THE_NETWORK = {
    *("builtins.ConnectionError", "builtins.TimeoutError", "requests.RequestException"),
    *("aiohttp.ClientError", "openai.APIConnectionError"),
}
_ADVICE = {
    None: "Check that it is up, its address, and the timeout.",
    401: "Check the API key.",
    403: "Check the API key and what it may use.",
    404: "Check its address and the model's name.",
    429: "Use fewer connections, or try later.",
}
_KEY = re.compile(r"\bsk-[\w*.-]{4,}[\w*]")
_secrets: set[str] = set()


class CallError(ModelError):
    def __init__(
        self,
        status: int | None,
        words: str,
        *,
        code: str = "",
        param: str = "",
        wait: float | None = None,
    ) -> None:
        """`status` is None where nothing came back, and `wait` is what the server asks for."""
        self.status, self.param, self.wait = status, param, wait
        self.words = " ".join(without_keys(words).split())[:MOST_WORDS_SHOWN]
        self._said = f"{code} {self.words}"
        happened = f"answered HTTP {status}" if status else "gave no answer"
        super().__init__(f"{happened}: {self.words.rstrip('.')}." if self.words else f"{happened}.")

    @property
    def filtered(self) -> bool:
        return self.status in (*_OF_ONE_REQUEST, 200, 403) and bool(_FILTER.search(self._said))

    @property
    def too_long(self) -> bool:
        return self.status in _OF_ONE_REQUEST and bool(_TOO_LONG.search(self._said))

    @property
    def may_be_of_prompt(self) -> bool:
        return self.status in _OF_ONE_REQUEST and not _ACCOUNT.search(self._said)

    @property
    def may_pass(self) -> bool:
        return self.status is None or self.status in _PASSING or not 300 <= self.status < 500

    @property
    def advice(self) -> str:
        if self.too_long:
            return "If the prompt is too long, give the window as max_length in --model_args."
        return _ADVICE.get(self.status, "")


def error_in(status: int, body: Any, headers: Mapping[str, str]) -> CallError:
    """Servers put their error under "error" or at the top, as an object or as text."""
    body = body[0] if isinstance(body, list) and body else body
    error = (body.get("error") or body) if isinstance(body, dict) else body
    fields = error if isinstance(error, dict) else {"message": error}
    words = fields.get("message") or fields.get("detail") or error or ""
    if isinstance(more := fields.get("metadata"), dict) and more.get("raw"):
        words = f"{words}: {more['raw']}"  # OpenRouter has the provider's own words here.
    code = fields.get("code")
    # A gateway that has already sent its 200 gives the provider's status here.
    if status == 200 and isinstance(code, int) and 400 <= code < 600:
        status = code
    return CallError(
        status,
        words if isinstance(words, str) else json.dumps(words, default=str),
        code=f"{code or ''} {fields.get('type') or ''}",
        param=str(fields.get("param") or ""),
        wait=_wait(headers),
    )


@contextmanager
def call_errors() -> Iterator[None]:
    """Turns the exceptions of requests, aiohttp, openai and litellm into ours."""
    try:
        yield
    except Exception as raised:
        if not isinstance(raised, CallError) and (error := _error_of(raised)):
            raise error from None
        raise


def _error_of(raised: Exception) -> CallError | None:
    response = getattr(raised, "response", None)
    found = (getattr(raised, "status", None), getattr(raised, "status_code", None))
    for status in (*found, getattr(response, "status_code", None)):
        if isinstance(status, int):
            headers = getattr(raised, "litellm_response_headers", None)
            headers = headers or getattr(response, "headers", None) or {}
            said = getattr(raised, "body", None) or getattr(raised, "message", None)
            return error_in(status, said or getattr(response, "text", None), headers)
    kinds = {
        f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(raised).__mro__
    }
    # Its text would quote the address, which may hold a key.
    return CallError(None, type(raised).__name__) if kinds & _OF_THE_NETWORK else None


def _wait(headers: Mapping[str, str]) -> float | None:
    """Retry-After holds seconds or a date. OpenAI and Azure add a header in milliseconds."""
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None


def note_keys(url: str, header_values: Iterable[object]) -> None:
    """Servers quote the key that they refuse, so we must know every one that is sent."""
    parts = urlsplit(url)
    found = [str(value).removeprefix("Bearer ") for value in header_values]
    found += [parts.password or "", *(value for _, value in parse_qsl(parts.query))]
    # litellm reads each provider's key from the environment itself.
    found += [value for name, value in os.environ.items() if name.endswith(("_KEY", "_TOKEN"))]
    _secrets.update(secret for secret in found if len(secret) >= SHORTEST_SECRET)


def without_keys(text: str) -> str:
    for secret in sorted(_secrets, key=len, reverse=True):
        text = text.replace(secret, "[hidden]")
    return _KEY.sub("[hidden]", text)
