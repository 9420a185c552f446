"""Noticing a server that cuts a prompt to its window and answers all the same, as Ollama does."""

import threading
from collections.abc import Callable
from dataclasses import replace

import regex

from lm_eval_longguide.core.errors import WindowError
from lm_eval_longguide.core.model import GREETING, Reply, Request, Turn, as_text

SMALLEST_WINDOW = 120
# A tokenizer starts a new token at each word and each run of marks, and fits few Han into one.
_AT_LEAST_ONE_TOKEN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]{1,3}|\w+|[^\w\s]+")
_OPENING_WORDS = regex.compile(r"\s*(?:\S{1,12}\s*){1,24}")


class CutWatch:
    """A suspicious count of tokens is only a hint. The proof takes one more call."""

    def __init__(self) -> None:
        self._least_share = 0.9
        self._harmless: set[int] = set()
        self._lock = threading.Lock()
        self._found: WindowError | None = None

    def check(self, request: Request, reply: Reply, ask: Callable[[Request], Reply]) -> None:
        read = reply.usage[0] if reply.usage else 0
        if read < SMALLEST_WINDOW:
            return
        least = len(_AT_LEAST_ONE_TOKEN.findall(as_text(request.prompt)))
        with self._lock:
            fills_a_window = read > 1000 and min(read % 1024, -read % 1024) <= 1
            if read in self._harmless or not (fills_a_window or read < self._least_share * least):
                return
            if self._found or _is_cut(request, read, ask):
                self._found = self._found or WindowError(
                    f"The server read only {read} tokens of a longer prompt, so it cuts prompts to "
                    "its window. Raise that window (num_ctx in Ollama), or give it as max_length "
                    "in --model_args."
                )
                raise self._found
            self._harmless.add(read)
            self._least_share = min(self._least_share, 0.9 * read / max(1, least))


def _is_cut(request: Request, read: int, ask: Callable[[Request], Reply]) -> bool:
    """Without its first words, a prompt that was read whole counts fewer tokens."""
    turns = list(request.prompt)
    first = next(place for place, turn in enumerate(turns) if turn.role != "system")
    turns[first] = Turn(turns[first].role, _OPENING_WORDS.sub(".", turns[first].content, count=1))
    shorter = ask(replace(request, prompt=tuple(turns))).usage
    # One that leaves its cache out of the count gives far more, since the cache now misses.
    if not shorter or not 0 <= shorter[0] - read <= 2:
        return False
    # Some servers give one made-up count for every prompt.
    tiny = ask(replace(request, prompt=GREETING)).usage
    return bool(tiny and tiny[0] < read)
