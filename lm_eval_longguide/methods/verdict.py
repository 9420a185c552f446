"""One arm against another, on rows that learning never saw."""

from collections.abc import Sequence
from statistics import fmean

from lm_eval_longguide.core.arm import Arm
from lm_eval_longguide.core.errors import ModelError
from lm_eval_longguide.core.evidence import Verdict
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.methods.training import Training, on_common_rows
from lm_eval_longguide.metrics.paired import paired_interval


def compare(
    training: Training, step: str, before: Arm, after: Arm, rows: Sequence[Example]
) -> Verdict:
    both = training.scores([before, after], rows, step)
    training.caller.refuse_silence()
    gain = paired_interval(both[1], both[0], [row.family for row in rows])
    if gain is None:
        raise ModelError(f"No row of the {step} has an answer in both arms.")
    old, new = on_common_rows(both)
    return Verdict(
        score=training.task.metric.name,
        rows=len(old),
        before=fmean(old),
        after=fmean(new),
        margin=gain.margin,
        unanswered=len(rows) - len(old),
        one_sided=sum(pair.count(None) == 1 for pair in zip(*both, strict=True)),
    )
