"""A model behind an API: one request at a time, in the dialect that it turns out to speak."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from lm_eval_longguide.log import log
from lm_eval_longguide.model import Reply
from lm_eval_longguide.models.failures import CallError, error_in, error_of, note_keys
from lm_eval_longguide.models.responses import Written, read_response
from lm_eval_longguide.models.thinking import read_reply

Payload = dict[str, Any]

_REQUIRED = {"model", "messages", "prompt", "system", "text", "input_ids"}
_OTHER_NAME = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}
_REFUSES = re.compile(
    r"unsupported|n[o'’]t (?:be )?(?:support|allow|permit|accept|enabled|specified|used|set)"
    r"|deprecated|unrecogni[sz]ed|unknown|unexpected|only (?:the default|be set|support)"
    r"|cannot both",
    re.IGNORECASE,
)


class Server:
    def __init__(
        self,
        post: Callable[[Payload], Any],
        *,
        read: Callable[[Any], Written] = read_response,
        end_of_thinking: str | None = None,
    ) -> None:
        self._post, self._read, self._end_of_thinking = post, read, end_of_thinking
        self._adapted: dict[str, str | None] = {}

    def complete(self, payload: Payload, *, thinking: bool = False) -> Reply:
        adapted = {name: new for name, new in self._adapted.copy().items() if name in payload}
        sent = {new: value for name, value in payload.items() if (new := adapted.get(name, name))}
        try:
            written = self._read(self._post(sent))
        except Exception as raised:
            error = raised if isinstance(raised, CallError) else error_of(raised)
            if error is None:
                raise
            if refused := _refused_parameter(error, sent):
                self._adapt(refused, adapted, error)
            raise error from None
        marks: dict[str, Any] = {"end_mark": self._end_of_thinking, "opened": thinking}
        reply = read_reply(written.text, written.flaw, **marks)
        for name in adapted.keys() & {"stop", "stop_sequences"}:
            reply = _stopped(reply, payload[name])
        return replace(reply, usage=written.usage, adapted=adapted, reason=written.reason)

    def _adapt(self, refused: str, tried: Mapping[str, str | None], error: CallError) -> None:
        """Another connection may have got the same refusal first."""
        asked_as = next((name for name, new in tried.items() if new == refused), refused)
        new = _OTHER_NAME.get(refused) if asked_as == refused else None
        if self._adapted.get(asked_as, refused) == refused:
            self._adapted[asked_as] = new
            change = f"sent as {new}" if new else "left out"
            log.warning("The server %s From now on %s is %s.", error, refused, change)
        error.mended = True


def _refused_parameter(error: CallError, sent: Payload) -> str | None:
    if not error.may_be_of_prompt or error.filtered or error.too_long:
        return None
    optional = sent.keys() - _REQUIRED
    if error.param in optional:
        return error.param
    named = (word for word in re.findall(r"\w+", error.words) if word in optional)
    # Where it does not say which parameter, reasoning models' usual one is worth a try.
    guess = "temperature" if "temperature" in sent and "parameter" in error.words else None
    return next(named, guess) if _REFUSES.search(error.words) else None


def _stopped(reply: Reply, stops: object) -> Reply:
    """A server that takes no stops has written past them."""
    text = reply.text
    for stop in filter(None, stops if isinstance(stops, list) else ()):
        text = text.partition(stop)[0]
    return reply if text == reply.text else read_reply(text)


def poster(
    url: str,
    headers: Mapping[str, str],
    connections: int,
    timeout: float,
    verify: bool | str = True,
) -> Callable[[Payload], Any]:
    """Sends these headers and no others, whatever the environment holds for other clients."""
    note_keys(url, headers.values())
    session = requests.Session()
    session.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(pool_maxsize=connections))
    if not urlsplit(url).username:
        session.auth = lambda request: request  # Or a ~/.netrc entry would replace the key.

    def post(payload: Payload) -> Any:
        response = session.post(url, json=payload, headers=headers, timeout=timeout, verify=verify)
        return body_of(response.status_code, response.content, response.headers)

    return post


def body_of(status: int, content: bytes, headers: Mapping[str, str]) -> Any:
    try:
        body = json.loads(content)
    except ValueError, RecursionError:
        body = content.decode(errors="replace")
    if status >= 300 or (isinstance(body, dict) and body.get("error")):
        raise error_in(status, body, headers)
    return body
