"""How far long work has come: a bar on a terminal, and plain lines elsewhere."""

import logging
import sys
import threading
import time
from typing import Self

from tqdm import tqdm

from lm_eval_longguide.core.log import log

FIRST_LINE_AFTER, LINE_EVERY = 5, 30


class Progress:
    def __init__(self, label: str, total: int) -> None:
        self._label, self._total, self._done = label, total, 0
        self._start = time.monotonic()
        self._next_line = self._start + FIRST_LINE_AFTER
        self._lock = threading.Lock()
        shown = total and sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
        self._bar = tqdm(desc=label, total=total, unit="call", smoothing=0.05) if shown else None

    def __enter__(self) -> Self:
        log.addFilter(self._make_way)
        return self

    def __exit__(self, *_: object) -> None:
        log.removeFilter(self._make_way)
        if self._bar is not None:
            self._bar.close()

    def advance(self, calls: int) -> None:
        with self._lock:
            self._done += calls
            self._total = max(self._total, self._done)  # Second tries come on top of a plan.
            if self._bar is not None:
                self._bar.total = self._total
                self._bar.update(calls)
            elif (now := time.monotonic()) >= self._next_line and self._done < self._total:
                self._next_line = now + LINE_EVERY
                left = (now - self._start) * (self._total - self._done) / self._done
                log.info(
                    "%s: %d of %d calls, about %s left",
                    *(self._label, self._done, self._total, tqdm.format_interval(left)),
                )

    def _make_way(self, _: logging.LogRecord) -> bool:
        if self._bar is not None:
            self._bar.clear()
        return True
