"""The package's one logger."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

# A child of the harness's logger, so that its handler and LMEVAL_LOG_LEVEL apply to us too.
log = logging.getLogger("lm_eval.longguide")


def tally(counts: Mapping[str, int]) -> str:
    """The counts above zero, in words: `3 cut off, 1 empty`."""
    return ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in sorted(counts.items()) if n)


@contextmanager
def log_to_stderr(formatter: logging.Formatter) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    level, propagate = log.level, log.propagate
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    log.propagate = False  # Libraries give the root logger a handler, which would repeat each line.
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
        log.propagate = propagate
