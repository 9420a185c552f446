"""Messages name settings as the harness does. The command and Python have names of their own."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from lm_eval_longguide.errors import LongGuideError
from lm_eval_longguide.log import log

_SETTING = re.compile(
    r"\blongguide_(max_calls|reuse|train_size|seed|select_by|pool_add|pool|constraints)\b(=true|=false)?"
)
_ARGUMENTS = {"--num_fewshot": "shots", "--overwrite": "overwrite=True", "--out": "path"}
_OPTION = re.compile(rf"(?:{'|'.join(_ARGUMENTS)})\b")


def as_options(message: str) -> str:
    named = message.replace("longguide_constraints", "--constraint")
    named = named.replace("longguide_reuse=false", "--no-reuse")
    return _SETTING.sub(lambda found: f"--{found[1].replace('_', '-')}", named)


def as_arguments(message: str) -> str:
    named = _OPTION.sub(lambda found: _ARGUMENTS[found[0]], message)
    return _SETTING.sub(lambda found: found[1] + (found[2] or "").title(), named)


@contextmanager
def naming_arguments() -> Iterator[None]:
    """In our log and in our errors."""

    def respell(record: logging.LogRecord) -> bool:
        record.msg, record.args = as_arguments(record.getMessage()), ()
        return True

    log.addFilter(respell)
    try:
        yield
    except LongGuideError as error:
        error.args = (as_arguments(str(error)),)
        raise
    finally:
        log.removeFilter(respell)
