"""The harness logs a failed request with its headers and address. We take the keys out."""

import logging
from typing import Any
from urllib.parse import parse_qsl, urlsplit

SHORTEST_SECRET = 8
_secrets: set[str] = set()


def hide_keys_of(api_lm: Any) -> None:
    url = urlsplit(api_lm.base_url or "")
    headers = [str(value).removeprefix("Bearer ") for value in (api_lm.header or {}).values()]
    found = [*headers, url.password or "", *(value for _, value in parse_qsl(url.query))]
    _secrets.update(secret for secret in found if len(secret) >= SHORTEST_SECRET)
    logging.getLogger("lm_eval.models.api_models").addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    for secret in _secrets:
        message = message.replace(secret, "[hidden]")
    record.msg, record.args = message, ()
    return True
