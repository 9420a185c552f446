"""The package's one logger."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from lm_eval_longguide.core.printable import one_line

# A child of the harness's logger, so that its handler and LMEVAL_LOG_LEVEL apply to us too.
log = logging.getLogger("lm_eval.longguide")


def tally(counts: Mapping[str, int]) -> str:
    """The counts above zero, in words: `3 cut off, 1 empty`."""
    return ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in sorted(counts.items()) if n)


def name_skipped(source: str, numbers: Sequence[int], lacking: str, unit: str = "row") -> None:
    if numbers:
        named = ", ".join(map(str, numbers[:20])) + ", ..." * (len(numbers) > 20)
        log.warning("%s: skipped %d without %s: %s %s", source, len(numbers), lacking, unit, named)


def last_words(error: BaseException) -> str:
    """What a command says in place of a traceback."""
    if isinstance(error, KeyboardInterrupt):
        return "longguide: interrupted. Replies that were paid for are kept."
    return f"longguide: error: {one_line(str(error))}"


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"longguide: {one_line(record.getMessage())}"


@contextmanager
def log_to_stderr() -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(_OneLine())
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
