"""Asking for replies that must be read, with a second try in a simpler form."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from lm_eval_longguide.core.model import Request
from lm_eval_longguide.models.caller import Caller

PROBE = 8
"""The first replies of a step, which show whether the model can answer its usual form."""


@dataclass(frozen=True)
class Question:
    """A request and its simpler form. Either is None where it cannot fit the window."""

    usual: Request | None
    simpler: Request | None


def ask[Reading](
    caller: Caller,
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
            sent = {index: own for index, own in sent.items() if _affordable(caller, own)}
        for index, reply in zip(sent, caller.generate(step, list(sent.values())), strict=True):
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
    caller.oddities["unread"] += sum(not any(map(enough, found)) for found in readings)
    return readings


def _affordable(caller: Caller, request: Request) -> bool:
    if caller.is_stored(request):
        caller.second_tries_stored += 1
    elif caller.budget.spare > 0:
        caller.budget.spare -= 1
    else:
        caller.oddities["second_tries_over_budget"] += 1
        return False
    return True
