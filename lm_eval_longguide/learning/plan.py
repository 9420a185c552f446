"""A run's lessons together: check all that can be checked, state the cost, and only then learn."""

from collections.abc import Sequence

from lm_eval_longguide.errors import BudgetError
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.log import log
from lm_eval_longguide.models.cost import Budget
from lm_eval_longguide.store.home import fresh_name, store_home


def prepare_all(lessons: Sequence[Lesson]) -> None:
    for lesson in lessons:
        lesson.check()
        lesson.open_store()
    planned = sum(lesson.planned_calls for lesson in lessons)
    needed = sum(lesson.to_pay for lesson in lessons)
    caps = [lesson.course.settings.max_calls for lesson in lessons]
    cap = min((cap for cap in caps if cap is not None), default=2 * planned)
    if needed > cap:
        raise BudgetError(
            f"Learning needs {needed} calls, and longguide_max_calls allows {cap}. Raise it, "
            "or learn from fewer rows with longguide_train_size."
        )
    budget = Budget(left=cap, spare=cap - needed)
    for lesson in lessons:
        lesson.check_store(budget)
    if planned:
        stored = f" ({planned - needed} more are answered by the store)" * (planned > needed)
        log.info(
            "Learning will make up to %d calls%s. With second tries of unread replies, the cap "
            "is %d (longguide_max_calls).",
            *(needed, stored, cap),
        )


def learn_all(lessons: Sequence[Lesson]) -> None:
    folder = store_home() / "guidelines" / fresh_name()
    for lesson in lessons:
        lesson.learn(folder)
