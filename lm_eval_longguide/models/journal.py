"""The files of paid replies.

Each run appends to a file of its own, one JSON line for each reply. So two processes need no lock,
and a kill or a full disk can tear only the last line of that one file.
"""

import json
import threading
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from lm_eval_longguide.core.errors import StoreError
from lm_eval_longguide.core.log import log
from lm_eval_longguide.core.model import Reply
from lm_eval_longguide.models.thinking import read_reply
from lm_eval_longguide.store.home import HOME, fresh_name

History = dict[str, dict[str, Reply]]
"""The replies of runs that went on from each other, and so are of one model, by file name."""


class _Line(BaseModel):
    format_version: Literal[1, 2]
    replies: dict[str, Reply]
    continues: list[str] = []


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path = folder / f"{fresh_name()}.jsonl"
        self._unwritten: dict[str, Reply] = {}
        self._continues: list[str] = []
        self._failed = False
        self._lock = threading.Lock()

    def check_writable(self) -> None:
        if self._path.exists():
            return
        try:
            self._append("")
            self._path.unlink()
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self._path.parent} ({error.strerror}), so paid replies could "
                f"not be kept. Set {HOME} to a folder that can be written."
            ) from None

    def continues(self, history: History) -> None:
        self._continues += history

    def add(self, key: str, reply: Reply) -> None:
        with self._lock:
            self._unwritten[key] = reply
            replies = {
                key: {name: value for name, value in vars(reply).items() if value or name == "text"}
                for key, reply in self._unwritten.items()
            }
            links = {"continues": self._continues} if self._continues else {}
            line = json.dumps({"format_version": 2, "replies": replies, **links})
            try:
                # The newline in front ends whatever a failed write left behind.
                self._append(f"\n{line}\n" if self._failed else f"{line}\n")
            except OSError as error:
                # Stopping would lose the replies in hand. They are tried again with the next.
                if not self._failed:
                    log.warning("Cannot store replies in %s: %s", self._path.parent, error.strerror)
                self._failed = True
            else:
                self._unwritten, self._continues = {}, []

    def _append(self, text: str) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="ascii") as file:
            file.write(text)


def read_histories(folders: Iterable[Path]) -> list[History]:
    """The latest first."""
    histories: list[History] = []
    paths = (path for folder in folders for path in folder.glob("*.jsonl"))
    for path in sorted(paths, key=lambda path: path.name):
        lines = _lines(path)
        replies = {key: reply for line in lines for key, reply in line.replies.items()}
        earlier = {name for line in lines for name in line.continues}
        joined = {n: own for h in histories if earlier & h.keys() for n, own in h.items()}
        # With no text at all, the model was broken, and may have been mended since.
        if joined or any(reply.text for reply in replies.values()):
            histories = [h for h in histories if not earlier & h.keys()]
            histories.append(joined | {path.stem: replies})
    return histories[::-1]


def replies_of(history: History) -> dict[str, Reply]:
    """Where two runs differ, the longer counts: more of its other replies build on that one."""
    runs = sorted(history.items(), key=lambda run: (len(run[1]), run[0]))
    return {key: reply for _, replies in runs for key, reply in replies.items()}


def _lines(path: Path) -> list[_Line]:
    lines = []
    for text in path.read_bytes().splitlines():
        try:
            line = _Line.model_validate_json(text)
        except ValidationError:
            continue  # Torn by a kill or a full disk: that reply is asked for again.
        lines.append(_from_format_1(line) if line.format_version == 1 else line)
    return lines


def _from_format_1(line: _Line) -> _Line:
    """It also holds failures, as replies with no text, and content in parts, as Python's repr."""
    replies = {
        key: replace(read_reply(reply.text, reply.flaw), raw=None)
        for key, reply in line.replies.items()
        if (reply.text or reply.flaw == "refused") and not reply.text.startswith("[{'type': ")
    }
    return line.model_copy(update={"replies": replies})
