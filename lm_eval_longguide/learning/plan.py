"""A run's lessons together: check all that can be checked, state the cost, and only then learn."""

from collections import Counter
from collections.abc import Sequence

from lm_eval_longguide.errors import BudgetError
from lm_eval_longguide.learning.calls import Budget
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.log import log
from lm_eval_longguide.store.home import fresh_name, store_home


def make_budget(lessons: Sequence[Lesson]) -> Budget:
    for lesson in lessons:
        lesson.check()
    if any(lesson.passes_over_replies for lesson in lessons):
        log.info(
            "Stored replies are not reused, because a server or a live model can change "
            "behind the same name. If it has not, longguide_reuse=true resumes an earlier run."
        )
    to_come = Counter({lesson: lesson.open_journal() for lesson in lessons})
    planned, needed = sum(lesson.planned_calls for lesson in lessons), to_come.total()
    caps = [lesson.course.settings.max_calls for lesson in lessons]
    cap = min((cap for cap in caps if cap is not None), default=2 * planned)
    if needed > cap:
        raise BudgetError(
            f"Learning needs {needed} calls, and longguide_max_calls allows {cap}. Raise it, "
            "or learn from fewer rows with longguide_train_size."
        )
    for lesson in +to_come:
        lesson.check_store()
    if planned:
        stored = f" ({planned - needed} more are answered by the store)" * (planned > needed)
        log.info(
            "Learning will make up to %d calls%s. With second tries of unread replies, the cap "
            "is %d (longguide_max_calls).",
            *(needed, stored, cap),
        )
    return Budget(left=cap, spare=cap - needed)


def learn_all(lessons: Sequence[Lesson], budget: Budget) -> None:
    folder = store_home() / "guidelines" / fresh_name()
    for lesson in lessons:
        lesson.learn(budget, folder)
