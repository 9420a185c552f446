"""Learning from a user's own examples: what the command and the Python API share."""

from collections.abc import Sequence
from typing import get_args

from lm_eval_longguide.data.columns import Columns
from lm_eval_longguide.data.examples import Example, Splits, without_outliers
from lm_eval_longguide.errors import SettingsError, nearest
from lm_eval_longguide.guidelines import Guideline, Method, as_typed
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.methods import STEPS
from lm_eval_longguide.learning.plan import learn_all, prepare_all
from lm_eval_longguide.learning.verdict import TestedLesson
from lm_eval_longguide.model import Model
from lm_eval_longguide.prompt import Layout
from lm_eval_longguide.scoring.accuracy import final_number
from lm_eval_longguide.scoring.goal import Scorer, goal_for
from lm_eval_longguide.settings import Settings
from lm_eval_longguide.text import estimate_tokens, tidy

LEAST_CAP, LEAST_CAP_TO_REASON = 256, 512


def own_course(
    name: str,
    instruction: str,
    splits: Splits,
    settings: Settings,
    columns: Columns | None,
    scorer: Scorer | None = None,
) -> Course:
    if not tidy(instruction):
        raise SettingsError("Give an instruction: one line that names the task.")
    if settings.select_by == "accuracy":
        for row in (*splits.train, *splits.test):
            if final_number(row.references[0]) is None:
                raise SettingsError(
                    f"accuracy compares numbers, and the reference {row.references[0][:60]!r} has "
                    "none. Select by rougeL or chrf."
                )
    layout = Layout(instruction=tidy(instruction)).demanding(settings.constraints)
    goal = goal_for(scorer or settings.select_by or "rougeL")
    return Course(name, layout, splits.train, splits.test, settings, goal, columns=columns)


def token_cap(course: Course) -> int:
    """Room for twice the longest reference, so that an unguided answer is seldom cut off."""
    rows: Sequence[Example] = without_outliers(course.train)
    longest = max(estimate_tokens(text) for row in rows for text in row.references)
    return max(LEAST_CAP_TO_REASON if course.goal.result_only else LEAST_CAP, 2 * longest)


def read_method(name: str) -> Method:
    methods: tuple[Method, ...] = get_args(Method)
    for method in methods:
        if method == as_typed(name):
            return method
    raise SettingsError(f"There is no method {name!r}. Did you mean {nearest(name, methods)!r}?")


def own_lesson(course: Course, model: Model, method: Method, shots: int) -> Lesson:
    if (course.settings.pool or course.settings.pool_add) and "select" not in STEPS[method]:
        raise SettingsError(
            f"A pool of metrics serves an MG, and the method {method} writes none. Drop the pool, "
            "or use the method paper."
        )
    # The harness's default seed, so that a task of the same file shows the same demonstrations.
    lesson = TestedLesson(course, model, shots, demo_seed=1234)
    lesson.methods.add(method)
    return lesson


def learn_one(lesson: Lesson) -> Guideline:
    prepare_all([lesson])
    learn_all([lesson])
    return lesson.guideline
