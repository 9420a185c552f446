"""The harness's API backends as a `Server`.

They write the request, and we send it: their own loop hides a server's errors, endings and usage.
"""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from lm_eval.api.instance import Instance
from lm_eval.models.api_models import TemplateAPI

from lm_eval_longguide.core.errors import ModelError
from lm_eval_longguide.core.model import Reply
from lm_eval_longguide.harness import internals
from lm_eval_longguide.models.failures import error_in, note_keys, without_keys
from lm_eval_longguide.models.responses import Written, read_response
from lm_eval_longguide.models.server import Payload, Server, poster

_SENDING = ("generate_until", "model_call", "amodel_call")
_KNOWN_RESPONSES = ("lm_eval.models.openai_completions", "lm_eval.models.anthropic_llms")


class Api:
    def __init__(self, lm: Any, connections: int, *, is_litellm: bool) -> None:
        self._lm, self._lock = lm, threading.Lock()
        try:
            note_keys(lm.base_url or "", (lm.header or {}).values())
        except ValueError as error:  # The backend finds no key.
            raise ModelError(str(error)) from None
        kind = type(lm)
        stock = all(getattr(kind, name) is getattr(TemplateAPI, name) for name in _SENDING)
        self._sends_itself = not (stock or is_litellm)
        known = kind.parse_generations.__module__ in _KNOWN_RESPONSES
        read: Callable[[Any], Written] = read_response if known else self._parse
        post: Callable[[Payload], Any]
        if self._sends_itself:
            logging.getLogger("lm_eval.models.api_models").addFilter(_hide_keys)
            post, read = self._let_it_send, Written
        elif is_litellm:
            post = _through_litellm(lm)
        elif lm.base_url:
            verify = lm.verify_certificate and (lm.ca_cert_path or True)
            post = poster(lm.base_url, lm.header, connections, lm.timeout, verify)
        else:
            raise ModelError("Give the server's address as base_url in --model_args.")
        self._server = Server(post, read=read, end_of_thinking=getattr(lm, "think_end_token", None))

    def send(self, prompt: Any, gen_kwargs: dict[str, Any], seed: int, *, thinking: bool) -> Reply:
        if self._sends_itself:
            payload = {**gen_kwargs, "prompt": (prompt, seed)}
        else:
            with self._lock:  # A tokenizer takes one thread at a time.
                payload = internals.api_payload(self._lm, prompt, gen_kwargs, seed)
        return self._server.complete(payload, thinking=thinking)

    def _let_it_send(self, payload: Payload) -> Any:
        prompt, seed = payload.pop("prompt")
        instance = Instance("generate_until", {}, (prompt, payload), 0)
        return internals.api_for_one_try(self._lm, seed).generate_until([instance])[0]

    def _parse(self, body: Any) -> Written:
        try:
            return Written(self._lm.parse_generations(outputs=body)[0])
        except LookupError, TypeError:
            raise error_in(200, body, {}) from None


def _hide_keys(record: logging.LogRecord) -> bool:
    """The harness logs a failed request with its headers and the server's words."""
    record.msg, record.args = without_keys(record.getMessage()), ()
    return True


def _through_litellm(lm: Any) -> Callable[[Payload], Any]:
    import litellm

    litellm.suppress_debug_info = True
    address = {"api_base": lm.base_url.removesuffix("/chat/completions")} if lm.base_url else {}
    in_flight, lock = 0, threading.Lock()

    @contextmanager
    def refusing() -> Iterator[None]:
        """The harness has it drop parameters unseen, by one switch for the whole process."""
        nonlocal in_flight
        with lock:
            in_flight, litellm.drop_params = in_flight + 1, False
        try:
            yield
        finally:
            with lock:
                in_flight -= 1
                litellm.drop_params = not in_flight

    def post(payload: Payload) -> Any:
        with refusing():
            options = {"max_retries": 0, "timeout": lm.timeout, **address, **payload}
            return litellm.completion(**options).model_dump()

    return post
