"""The journal of paid replies.

Each run appends to a file of its own, one JSON line for each chunk. So two processes need no lock,
and a kill or a full disk can tear only the last line of that one file.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from lm_eval_longguide.errors import StoreError
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Reply
from lm_eval_longguide.store.home import HOME, fresh_name


class _Line(BaseModel):
    format_version: Literal[1]
    replies: dict[str, Reply]


class Journal:
    def __init__(self, folder: Path | None, known: Mapping[str, Reply]) -> None:
        """Starts from the `known` replies. With no folder, nothing is written."""
        self._path = folder / f"{fresh_name()}.jsonl" if folder else None
        self._known = dict(known)
        self._unwritten: dict[str, Reply] = {}
        self._written: set[str] = set()
        self._failed = False

    def get(self, key: str) -> Reply | None:
        reply = self._known.get(key)
        # A file that adds replies repeats those it built on: `read_journals` tells by them
        # which model it belongs to.
        if reply is not None and key not in self._written:
            self._unwritten[key] = reply
        return reply

    def check_writable(self) -> None:
        if self._path is None:
            return
        try:
            self._append(self._path)
        except OSError as error:
            raise StoreError(
                f"Cannot write to {self._path.parent} ({error.strerror}), so paid replies could "
                f"not be kept. Set {HOME} to a folder that can be written."
            ) from None

    def add(self, replies: Mapping[str, Reply]) -> None:
        self._known.update(replies)
        self._unwritten.update(replies)
        if self._path is None:
            return
        try:
            self._append(self._path)
        except OSError as error:
            # Stopping would lose the replies in hand. They are tried again with the next chunk.
            if not self._failed:
                log.warning("Cannot journal replies in %s: %s", self._path.parent, error.strerror)
            self._failed = True

    def _append(self, path: Path) -> None:
        replies = {key: vars(reply) for key, reply in self._unwritten.items()}
        line = json.dumps({"format_version": 1, "replies": replies})
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a", encoding="ascii") as file:
            # The newline in front ends whatever a failed write left behind.
            file.write(f"\n{line}\n" if self._failed else f"{line}\n")
            file.flush()
            os.fsync(file.fileno())
        self._written.update(self._unwritten)
        self._unwritten = {}


def read_journals(folder: Path) -> dict[str, Reply]:
    """The replies of earlier runs, as far as they agree with the latest.

    A run that answered some request otherwise than a later run may have been another model under
    the same name, so none of its replies is used.
    """
    known: dict[str, Reply] = {}
    for path in sorted(folder.glob("*.jsonl"), reverse=True):
        older = _read(path)
        if not any(reply.text for reply in older.values()):
            continue  # The model was broken, and may have been mended since.
        if all(known.get(key, reply) == reply for key, reply in older.items()):
            known.update(older)
        elif unused := len(older.keys() - known.keys()):
            log.warning(
                "%d stored replies in %s are not used, because a later run got other replies to "
                "the same prompts. If the model was the same, remove the later files beside it.",
                *(unused, path),
            )
    return known


def _read(path: Path) -> dict[str, Reply]:
    replies: dict[str, Reply] = {}
    for line in path.read_bytes().splitlines():
        try:
            replies.update(_Line.model_validate(json.loads(line)).replies)
        except ValueError:
            continue  # Torn by a kill or a full disk: that chunk is asked again.
    return replies
