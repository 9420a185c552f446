"""A failed request is logged with its headers, its address and the server's words. We take the
keys out."""

import logging
import os
from typing import Any
from urllib.parse import parse_qsl, urlsplit

SHORTEST_SECRET = 8
# asyncio reports the requests that were still in flight when the first one failed.
_LOGGERS = ("lm_eval.models.api_models", "lm_eval.models.litellm_llms", "asyncio")
_secrets: set[str] = set()


def hide_keys_of(api_lm: Any) -> None:
    url = urlsplit(api_lm.base_url or "")
    headers = [str(value).removeprefix("Bearer ") for value in (api_lm.header or {}).values()]
    found = [*headers, url.password or "", *(value for _, value in parse_qsl(url.query))]
    # litellm reads each provider's key from the environment itself.
    found += [value for name, value in os.environ.items() if name.endswith("_KEY")]
    _secrets.update(secret for secret in found if len(secret) >= SHORTEST_SECRET)
    for name in _LOGGERS:
        logging.getLogger(name).addFilter(_redact)


def _redact(record: logging.LogRecord) -> bool:
    message = logging.Formatter().format(record)  # With its traceback.
    for secret in _secrets:
        message = message.replace(secret, "[hidden]")
    record.msg, record.args, record.exc_info, record.exc_text = message, (), None, None
    return True
