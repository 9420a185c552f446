"""Testing a guideline on rows that its learning never saw."""

from collections.abc import Sequence
from statistics import fmean

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.errors import ModelError
from lm_eval_longguide.evidence import Verdict
from lm_eval_longguide.guidelines import Guideline
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.study import Study, on_common_rows
from lm_eval_longguide.prompt import NO_GUIDE, Guide


class TestedLesson(Lesson):
    """Learns by one method, and selects what that gives unless it harms the course's test rows."""

    @property
    def plan(self) -> dict[str, int]:
        arms = 1 if self.methods == {"none"} else 2
        return super().plan | {"verdict": arms * len(self.course.test)}

    def work(self, study: Study) -> Guideline:
        guideline = super().work(study)
        (method,) = self.methods
        arm = guideline.arm_for(method) or "none"
        guideline = guideline.changed(selected=arm)
        if not self.course.test:
            return guideline
        verdict = compare(study, "verdict", NO_GUIDE, guideline.guides[arm], self.course.test)
        return guideline.changed(selected="none" if verdict.harms else arm).with_evidence(
            verdict=verdict
        )


def compare(
    study: Study, step: str, before: Guide, after: Guide, rows: Sequence[Example]
) -> Verdict:
    both = study.scores(step, [before, after], rows)
    study.caller.refuse_silence()

    from lm_eval_longguide.scoring.paired import paired_interval  # SciPy is slow to import.

    gain = paired_interval(both[1], both[0], [row.family for row in rows])
    if gain is None:
        raise ModelError(f"No row of the {step} has an answer in both arms.")
    old, new = on_common_rows(both)
    return Verdict(
        score=study.goal.name,
        rows=len(old),
        before=fmean(old),
        after=fmean(new),
        margin=gain.margin,
        unanswered=len(rows) - len(old),
        one_sided=sum(pair.count(None) == 1 for pair in zip(*both, strict=True)),
    )
