"""The test rows of a run's tasks, answered together by our caller and not by the harness's loop."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.harness.backend import Backend
from lm_eval_longguide.harness.model import HarnessModel
from lm_eval_longguide.model import Reply, Request
from lm_eval_longguide.models.caller import Caller, generate_together
from lm_eval_longguide.record import UNANSWERED


class Asking(NamedTuple):
    """One task's test rows."""

    caller: Caller
    model: HarnessModel
    instances: Sequence[Any]
    """This rank's."""


class _Asked(NamedTuple):
    row: int
    task: str
    request: Request


def answer_rows(
    backend: Backend, tasks: Mapping[str, Asking], seeds: object
) -> dict[str, dict[int, list[Reply]]]:
    """By task and row, on every rank: a reply for each of the row's repeats."""
    mine = [
        _Asked(own.doc_id, name, task.model.request_for(own.args, [seeds, own.doc_id, repeat]))
        for name, task in tasks.items()
        for own in task.instances
        for repeat in range(own.repeats)
    ]
    # One row's prompts go together, because servers reuse a prefix that they have just seen.
    everyone = sorted(chain(*backend.from_all_ranks(mine)), key=lambda asked: asked.row)
    callers = dict.fromkeys(task.caller for task in tasks.values())
    work = {own: [a for a in everyone if tasks[a.task].caller is own] for own in callers}
    replies = generate_together(
        "Test rows", {own: [(a.task, a.request) for a in work[own]] for own in callers}
    )
    _refuse_silence(list(callers))
    answers: dict[str, dict[int, list[Reply]]] = {name: {} for name in tasks}
    for own in callers:
        for asked, reply in zip(work[own], replies[own], strict=True):
            answers[asked.task].setdefault(asked.row, []).append(reply)
    return answers


def count_answers(rows: Mapping[int, Sequence[Reply]]) -> dict[str, int]:
    flaws = Counter(replies[0].flaw for replies in rows.values())
    return {
        "total": len(rows),
        **{flaw: flaws[flaw] for flaw in ("null", "empty", "refused", "cut_off")},
        UNANSWERED: sum(map(is_unanswered, rows.values())),
    }


def is_unanswered(repeats: Sequence[Reply]) -> bool:
    return any(reply.missing for reply in repeats)


def _refuse_silence(callers: Sequence[Caller]) -> None:
    errors = []
    for caller in callers:
        try:
            caller.refuse_silence()
        except ModelError as error:
            errors.append(error)
    if len(errors) == len(callers):
        raise errors[0]
