"""Which stored replies a run may use: those of the model that is answering now, and no other's."""

from collections.abc import Callable, Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Protocol, Self

from lm_eval_longguide.errors import StoreError
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Identity, Reply
from lm_eval_longguide.models.journal import History, Journal, read_histories, replies_of

CHECKS = 3
Replies = Mapping[str, Reply]


class Ranks(Protocol):
    """The processes that share one model's calls."""

    rank: int

    def from_all_ranks[Value](self, value: Value) -> list[Value]: ...


class Store:
    def __init__(self, known: Replies | None = None) -> None:
        """One that keeps nothing on disk."""
        self.known = dict(known or {})
        self._journal: Journal | None = None
        self._folder, self._vouched = Path(), False
        self._undecided: list[tuple[History, Replies]] = []
        self._adopted: History = {}
        self._confirmed: list[Replies] = []

    @classmethod
    def open(
        cls,
        folder_of: Callable[[str], Path],
        model: Identity,
        reuse: bool | None,
        ranks: Ranks | None = None,
    ) -> Self:
        store, first = cls(), ranks is None or ranks.rank == 0
        store._folder, store._vouched = folder_of(model.key), bool(reuse)
        store._journal = Journal(store._folder) if first else None
        folders = {folder_of(key) for key in (model.key, model.former_key) if key}
        histories = read_histories(folders) if first and reuse is not False else []
        # Every rank must skip the same calls, so all go by the first rank's store.
        histories = ranks.from_all_ranks(histories)[0] if ranks else histories
        found = [(history, replies_of(history)) for history in histories]
        sure = []
        for history, replies in found:
            if model.checked or (reuse and not any(_at_odds(replies, o) for _, o in found)):
                sure.append(history)
            else:
                store._undecided.append((history, replies))
        store._adopt(sure)
        return store

    def preview(self) -> Store:
        """What this store would hold if every check passed."""
        hoped = {k: reply for _, own in reversed(self._undecided) for k, reply in own.items()}
        return Store(hoped | self.known)

    def check_writable(self) -> None:
        if self._journal:
            self._journal.check_writable()

    def add(self, key: str, reply: Reply) -> None:
        self.known[key] = reply
        if self._journal:
            self._journal.add(key, reply)

    def settle(
        self,
        keys: Sequence[str],
        is_sampled: Callable[[str], bool],
        ask_again: Callable[[Sequence[str]], Replies],
    ) -> None:
        """Decide on each earlier run that could answer some of these, by asking a few again."""
        doubted: list[tuple[History, Replies]] = []
        live: dict[str, Reply] = {}
        for entry in list(self._undecided):
            history, stored = entry
            if not (hits := [key for key in keys if key in stored and key not in self.known]):
                continue
            self._undecided.remove(entry)
            if any(_at_odds(stored, other) for other in self._confirmed):
                doubted.append(entry)
                continue
            others = [own for _, own in (*self._undecided, *doubted)]
            probes = _probes([k for k in hits if not is_sampled(k)] or hits, stored, others)
            live |= ask_again([key for key in probes if key not in live])
            if all(live[key].text == stored[key].text for key in probes):
                self._confirmed.append(stored)
                self._adopt([history])
            else:
                doubted.append(entry)
        if doubted:
            self._deal_with(doubted)

    def _deal_with(self, doubted: Sequence[tuple[History, Replies]]) -> None:
        count = len({key for _, stored in doubted for key in stored})
        if self._confirmed:
            log.warning(
                "%d stored replies in %s are not used: this model repeats those of another run, "
                "and not these.",
                *(count, self._folder),
            )
        elif self._vouched:
            self._adopt([history for history, _ in doubted])
        else:
            raise StoreError(
                f"{self._folder} holds {count} replies under this model's name, but it now answers "
                "some of their prompts otherwise. It is another model, or one that does not repeat "
                "itself. Go on from them with longguide_reuse=true if it is the same model, or "
                "start again with longguide_reuse=false."
            )

    def _adopt(self, histories: Sequence[History]) -> None:
        for history in histories:
            self._adopted |= history
            if self._journal:
                self._journal.continues(history)
        self.known = replies_of(self._adopted) | self.known


def _at_odds(one: Replies, other: Replies) -> bool:
    """One model may differ from itself now and then, and two differ more often than not."""
    shared = one.keys() & other.keys()
    return 2 * sum(one[key].text != other[key].text for key in shared) > len(shared)


def _probes(keys: Sequence[str], stored: Replies, others: Sequence[Replies]) -> list[str]:
    """From all over the run: those on which runs differ, else the longest, which tell the most."""

    def worth(key: str) -> tuple[bool, int]:
        text = stored[key].text
        return any(key in other and other[key].text != text for other in others), len(text)

    keys = [key for key in keys if stored[key].text] or keys[:1]
    return [max(part, key=worth) for part in batched(keys, -(-len(keys) // CHECKS), strict=False)]
