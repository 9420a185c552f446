"""One optimizer's run, and the check that its text must pass."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Literal, cast

from lm_eval_longguide.data.examples import Demonstrations, draw, folds
from lm_eval_longguide.errors import DataError, GuidelineError, SettingsError
from lm_eval_longguide.guidelines import Guideline, Refined
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.refine.problem import STEP, Problem
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.learning.verdict import compare
from lm_eval_longguide.model import Model
from lm_eval_longguide.prompt import Guide

FEWEST_CALLS = 60
FEWEST_ROWS = 8
_MODULES = {"apo": "apo", "gepa": "by_gepa"}


class Refinement(Lesson):
    def __init__(
        self,
        course: Course,
        model: Model,
        optimizer: str,
        part: Literal["guideline", "instruction"] | None,
    ) -> None:
        assert course.loaded
        self._original, demos = course.loaded, course.loaded.framing.demonstrations
        super().__init__(course, model, len(demos))
        self.demos = self.own_demos = Demonstrations.fixed(demos, stand_ins=self.pool)
        self._optimize = _optimizer(optimizer)
        self._start = _starting_point(self._original, part, optimizer)
        settings = course.settings
        if (cap := settings.max_calls or 0) < FEWEST_CALLS:
            raise SettingsError(f"To refine, longguide_max_calls must be at least {FEWEST_CALLS}.")
        self._calls = cap - cap // 20  # The rest is for checks of the server.
        # The check answers its half of the rows twice, and may take a third of the calls.
        self.rows = draw(self.pool, 2 * min(settings.train_size, self._calls // 6), settings.seed)
        self._seen, self._unseen = folds(self.rows, 2, settings.seed)
        self._unseen = self._unseen[: self._calls // 6]
        if min(len(self._seen), len(self._unseen)) < FEWEST_ROWS // 2:
            raise DataError(f"To refine takes at least {FEWEST_ROWS} rows of two or more groups.")

    @property
    def plan(self) -> dict[str, int]:
        return {STEP: self._calls}

    def work(self, study: Study) -> Guideline:
        original = self._original.with_evidence(refinement=None)
        if original.edited:
            original = original.with_evidence(verdict=None, training_scores={}, race=())
        budget = self._calls - 2 * len(self._unseen)
        text = self._optimize(Problem(study, self._seen, self._start.text, self._guide, budget))
        if text == self._start.text:
            return original
        before = original.guides[original.arm_in_use()]
        check = compare(study, "check", before, self._guide(text), self._unseen)
        # Half the margin is about one standard error. Less than that, a coin would give.
        if check.lopsided or check.after - check.before <= (check.margin or 0) / 2:
            return original.with_evidence(refinement=check)
        refined = original.changed(selected="refined", refined=self._with(text))
        return refined.with_evidence(refinement=check, verdict=None)

    def _with(self, text: str) -> Refined:
        return self._start.model_copy(update={"text": text})

    def _guide(self, text: str) -> Guide:
        return self._with(text).applied_to(self._original.guides[self._start.arm])


def _starting_point(
    guideline: Guideline, part: Literal["guideline", "instruction"] | None, optimizer: str
) -> Refined:
    arm = guideline.arm_in_use()
    if arm == "refined":
        assert guideline.refined
        if part not in (None, guideline.refined.part):
            raise GuidelineError(f"This file's {guideline.refined.part} is refined. Go on with it.")
        return guideline.refined.model_copy(update={"optimizer": optimizer})
    fixed = guideline.guides[arm].text
    part = part or ("guideline" if fixed else "instruction")
    if not (text := fixed if part == "guideline" else guideline.prompt.instruction):
        raise GuidelineError(f"The arm {arm} has no {part} that is the same for every input.")
    return Refined(arm=arm, part=part, text=text, optimizer=optimizer)


def _optimizer(name: str) -> Callable[[Problem], str]:
    try:
        module = import_module(f"{__package__}.{_MODULES[name]}")
    except ModuleNotFoundError:
        raise SettingsError(
            "GEPA needs the gepa package, which has no release for Python 3.15: use --method apo, "
            "or install lm_eval_longguide with its refine extra on Python 3.14."
            if sys.version_info >= (3, 15)
            else "GEPA needs its package: pip install 'gepa>=0.1.4,<0.2'."
        ) from None
    return cast("Callable[[Problem], str]", module.optimize)
