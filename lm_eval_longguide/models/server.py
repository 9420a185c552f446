"""A model behind an API: one request at a time, in the dialect that it turns out to speak."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter

from lm_eval_longguide.core.errors import ModelError
from lm_eval_longguide.core.log import log
from lm_eval_longguide.core.model import Reply
from lm_eval_longguide.models.failures import CallError, call_errors, error_in, note_keys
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
        self._accepted: set[str] = set()
        """A parameter that has worked is not what is wrong with a later request."""

    def complete(self, payload: Payload, *, thinking: bool = False) -> Reply:
        adapted = {name: new for name, new in self._adapted.copy().items() if name in payload}
        refusals: list[CallError] = []
        while True:
            names = {new: name for name in payload if (new := adapted.get(name, name))}
            try:
                written = self._try({new: payload[name] for new, name in names.items()})
                break
            except CallError as error:
                refused = _refused_parameter(error, names.keys() - _REQUIRED - self._accepted)
                if refused is None:
                    raise
                adapted[names[refused]] = (
                    None if names[refused] in adapted else _OTHER_NAME.get(refused)
                )
                refusals.append(error)
        # Only a change that led to a reply is kept. Another connection may have made it first.
        if refusals and adapted.items() - self._adapted.items():
            self._adapted |= adapted
            changes = (
                f"{k} is {f'sent as {new}' if new else 'left out'}" for k, new in adapted.items()
            )
            log.warning("The server %s From now on %s.", refusals[0], ", ".join(changes))
        self._accepted.update(names)
        reply = read_reply(
            written.text, written.flaw, end_mark=self._end_of_thinking, opened=thinking
        )
        for name in adapted.keys() & {"stop", "stop_sequences"}:
            reply = _stopped(reply, payload[name])
        return replace(
            reply,
            usage=written.usage,
            reason=written.reason,
            adapted=adapted,
            failed_tries=len(refusals),
        )

    def _try(self, payload: Payload) -> Written:
        with call_errors():
            return self._read(self._post(payload))


def _refused_parameter(error: CallError, optional: set[str]) -> str | None:
    if not error.may_be_of_prompt or error.filtered or error.too_long:
        return None
    if error.param in optional:
        return error.param
    named = (word for word in re.findall(r"\w+", error.words) if word in optional)
    # Where it does not say which parameter, reasoning models' usual one is worth a try.
    guess = "temperature" if "temperature" in optional and "parameter" in error.words else None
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
    if not all(str(value).isascii() and str(value).isprintable() for value in headers.values()):
        raise ModelError("The API key holds a line break, or another character that no key has.")
    session = requests.Session()
    session.mount(f"{urlsplit(url).scheme}://", HTTPAdapter(pool_maxsize=connections))
    # Proxies and certificates are looked up once. ~/.netrc never is: it would replace the key.
    options = session.merge_environment_settings(url, {}, None, verify, None)
    session.trust_env = False

    def post(payload: Payload) -> Any:
        response = session.post(url, json=payload, headers=headers, timeout=timeout, **options)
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
