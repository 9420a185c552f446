"""Sending learning calls: in chunks, through the journal, within the budget, with a second try."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from lm_eval_longguide.errors import BudgetError, ModelError, RejectedError
from lm_eval_longguide.log import log
from lm_eval_longguide.model import Model, Reply, Request, as_text
from lm_eval_longguide.store.journal import Journal

CHARACTERS_PER_TOKEN = 4
"""Most backends do not say what a call took, and this measure is the same for all."""
PROBE = 8
"""The first replies of a step, which show whether the model can answer its usual form."""
SILENCE = 24
"""So many empty replies, with no other, end the run before more are paid for."""
ALL_EMPTY = (
    "Every reply of the model was empty. The likely cause is a reasoning model that spends the "
    "token cap on thinking: raise it with --gen_kwargs max_gen_toks=4096. An instruct model also "
    "needs --apply_chat_template."
)


@dataclass
class Budget:
    """The calls that one run may still pay for."""

    left: int
    spare: int
    """Those of them that the plan does not need. Second tries may take no others."""


class Spent(NamedTuple):
    paid: int
    reused: int
    tokens: int
    """Of prompts and replies, paid for or not."""

    @property
    def calls(self) -> int:
        return self.paid + self.reused


@dataclass(frozen=True)
class Question:
    """A request and its simpler form. Either is None where it cannot fit the window."""

    usual: Request | None
    simpler: Request | None


class Caller:
    def __init__(self, name: str, model: Model, journal: Journal, budget: Budget) -> None:
        self.model = model
        self.oddities: Counter[str] = Counter()
        self.planned_reused = 0
        self._name, self._journal, self._budget = name, journal, budget
        self._replies: dict[str, Reply] = {}
        self._needed: dict[str, dict[str, int]] = defaultdict(dict)
        """For each step, its requests and their characters. Steps can share a request."""
        self._paid: set[str] = set()
        self._accepted: Request | None = None
        """The latest request that got a text."""

    @property
    def asked(self) -> int:
        """The distinct requests so far, wherever their replies came from."""
        return len(self._replies)

    def spent(self, steps: Iterable[str] | None = None) -> Spent:
        chosen = [self._needed.get(step, {}) for step in (self._needed if steps is None else steps)]
        needed = {key: size for requests in chosen for key, size in requests.items()}
        paid = len(needed.keys() & self._paid)
        return Spent(paid, len(needed) - paid, sum(needed.values()) // CHARACTERS_PER_TOKEN)

    def by_step(self) -> dict[str, Spent]:
        return {step: self.spent([step]) for step in sorted(self._needed) if self._needed[step]}

    def ask[Reading](
        self,
        step: str,
        questions: Sequence[Question],
        read: Callable[[str], Reading],
        enough: Callable[[Reading], bool] = bool,
    ) -> list[list[Reading]]:
        """For each question, the readings of its one or two replies, in the order asked."""
        readings: list[list[Reading]] = [[] for _ in questions]

        def send(requests: dict[int, Request | None], *, second_try: bool = False) -> list[int]:
            """Returns the questions that are still unread."""
            sent = {index: request for index, request in requests.items() if request}
            if second_try:
                sent = self._affordable(sent)
            replies = self.generate(step, list(sent.values()), planned=not second_try)
            for index, reply in zip(sent, replies, strict=True):
                readings[index].append(read(reply.usable))
            return [index for index in requests if not any(map(enough, readings[index]))]

        def first_form(index: int) -> Request | None:
            return questions[index].usual or questions[index].simpler

        probe, rest = range(len(questions))[:PROBE], range(len(questions))[PROBE:]
        unread = send({index: first_form(index) for index in probe})
        if 2 * len(unread) > len(probe):
            send({index: questions[index].simpler for index in rest})
        else:
            unread += send({index: first_form(index) for index in rest})
        send({i: questions[i].simpler for i in unread if questions[i].usual}, second_try=True)
        self.oddities["unread"] += sum(not any(map(enough, found)) for found in readings)
        return readings

    def generate(
        self, step: str, requests: Sequence[Request], *, planned: bool = True
    ) -> list[Reply]:
        keys = [self.model.key(request) for request in requests]
        by_seed: dict[int, dict[str, Request]] = defaultdict(dict)
        for key, request in zip(keys, requests, strict=True):
            if key not in self._replies:
                by_seed[request.seed][key] = request
        done, total, size = 0, sum(map(len, by_seed.values())), self.model.chunk_size
        # Chunks are cut before the journal is consulted, so a resumed run makes the same ones,
        # and a local model then draws the same samples.
        for same_seed in map(list, (group.items() for group in by_seed.values())):
            for start in range(0, len(same_seed), size):
                chunk = dict(same_seed[start : start + size])
                done += len(chunk)
                if self._complete(step, chunk, planned=planned):
                    progress = f"{done} of {total} replies"
                    # A race goes in rounds, and none knows whether it is the last.
                    more = f", {self.asked} so far in all" * (self.asked > done)
                    log.info("%s: %s, %s%s", self._name, step, progress, more)
                self.refuse_silence(after=SILENCE)
        for key, request in zip(keys, requests, strict=True):
            self._needed[step][key] = len(as_text(request.prompt)) + len(self._replies[key].text)
        return [self._replies[key] for key in keys]

    def refuse_silence(self, after: int = 1) -> None:
        if len(self._replies) >= after and not self._accepted:
            raise ModelError(ALL_EMPTY)

    def _complete(self, step: str, chunk: dict[str, Request], *, planned: bool) -> bool:
        """Get the chunk's replies, and say whether the model was needed."""
        replies = {key: reply for key in chunk if (reply := self._journal.get(key)) is not None}
        self._note_accepted(chunk, replies)
        self.planned_reused += len(replies) if planned else 0
        missing = {key: request for key, request in chunk.items() if key not in replies}
        if len(missing) > self._budget.left:
            raise BudgetError("Learning has reached longguide_max_calls. Its replies are stored.")
        if missing:
            self._budget.left -= len(missing)
            replies |= self._pay(step, missing)
        self._replies.update(replies)
        self._note_accepted(chunk, replies)
        self.oddities.update(reply.flaw for reply in replies.values() if reply.flaw)
        return bool(missing)

    def _note_accepted(self, chunk: dict[str, Request], replies: dict[str, Reply]) -> None:
        answered = (chunk[key] for key, reply in replies.items() if reply.text)
        self._accepted = next(answered, self._accepted)

    def _pay(self, step: str, chunk: dict[str, Request]) -> dict[str, Reply]:
        try:
            fresh = dict(zip(chunk, self.model.generate(list(chunk.values())), strict=True))
        except RejectedError as error:
            return self._one_by_one(step, chunk, error)
        self._keep(fresh)
        return fresh

    def _one_by_one(
        self, step: str, chunk: dict[str, Request], error: RejectedError
    ) -> dict[str, Reply]:
        """One prompt that a content filter stops must not end every attempt at the run."""
        failure = RejectedError(f"{self._name}, step {step!r}: {error}")
        if self._budget.spare <= len(chunk):
            raise failure
        self._budget.spare -= len(chunk) + 1
        self._budget.left -= len(chunk) + 1
        replies, rejected = {}, []
        for key, request in chunk.items():
            if reply := self._unless_rejected(request):
                replies[key] = reply
                self._keep({key: reply})
                continue
            rejected.append(key)
            # Some servers also answer 400 to a bad option, or once the credit is spent.
            suspect = not replies and len(rejected) == min(3, len(chunk))
            if suspect and not (self._accepted and self._unless_rejected(self._accepted)):
                raise failure
        if rejected:
            log.warning("%s Counting %d of its prompts as refused.", failure, len(rejected))
        # These are not journaled, so a later run with a mended server asks again.
        self._paid.update(rejected)
        return replies | dict.fromkeys(rejected, Reply("", "refused"))

    def _unless_rejected(self, request: Request) -> Reply | None:
        try:
            return self.model.generate([request])[0]
        except RejectedError:
            return None

    def _keep(self, fresh: dict[str, Reply]) -> None:
        self._journal.add(fresh)
        self._paid.update(fresh)

    def _affordable(self, requests: dict[int, Request]) -> dict[int, Request]:
        allowed = {}
        for index, request in requests.items():
            if self._journal.get(self.model.key(request)) is None:
                if self._budget.spare <= 0:
                    self.oddities["second_tries_over_budget"] += 1
                    continue
                self._budget.spare -= 1
            allowed[index] = request
        return allowed
