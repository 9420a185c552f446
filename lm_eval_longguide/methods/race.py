"""Choosing among guidelines with few calls: all answer the same rows, and losers drop out early."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean

from lm_eval_longguide.core.arm import Arm
from lm_eval_longguide.core.evidence import Runner
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.methods.training import Training, on_common_rows

ROWS_IN_ROUND = 8
PRIOR_ROWS = 8
"""A head start counts as much as this many rows."""
DROP_AT = 1.3
"""Standard errors behind the leader: then about one candidate in ten is really the better."""


def race(
    training: Training,
    step: str,
    arms: Mapping[str, Arm],
    rows: Sequence[Example],
    calls: int,
    head_starts: Mapping[str, float] | None = None,
) -> list[Runner]:
    """Head starts are in standard deviations of a row's score. A tie goes to the first arm."""
    scores: dict[str, list[float]] = {name: [] for name in arms}
    alive, done = list(arms), 0
    leader = max(alive, key=lambda name: (head_starts or {}).get(name, 0))
    while len(alive) > 1 and (batch := rows[done : done + min(ROWS_IN_ROUND, calls // len(alive))]):
        fresh = on_common_rows(training.scores([arms[name] for name in alive], batch, step))
        for name, own in zip(alive, fresh, strict=True):
            scores[name] += own
        calls, done = calls - len(alive) * len(batch), done + len(batch)
        if not fresh[0]:
            continue
        standing = standings({name: scores[name] for name in alive}, head_starts or {})
        leader = max(alive, key=standing.__getitem__)
        alive = [name for name in alive if standing[leader] - standing[name] < DROP_AT]
    return [
        Runner(name=name, rows=len(own), score=round(fmean(own or [0]), 2), won=name == leader)
        for name, own in scores.items()
    ]


def standings(
    scores: Mapping[str, Sequence[float]], head_starts: Mapping[str, float]
) -> dict[str, float]:
    """Each candidate's posterior mean, in standard errors of the difference between two."""
    # Taking out each row's mean is what makes the comparison a paired one.
    row_means = [fmean(row) for row in zip(*scores.values(), strict=True)]
    leads = {
        name: [score - mean for score, mean in zip(own, row_means, strict=True)]
        for name, own in scores.items()
    }
    squares = sum(lead**2 for own in leads.values() for lead in own)
    deviation = math.sqrt(squares / (len(row_means) * (len(scores) - 1))) or 1.0
    scale = math.sqrt(2 * (len(row_means) + PRIOR_ROWS))
    return {
        name: (sum(own) / deviation + PRIOR_ROWS * head_starts.get(name, 0)) / scale
        for name, own in leads.items()
    }
