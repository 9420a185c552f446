"""What a lesson would cost, without a call."""

from statistics import fmean
from typing import NamedTuple

from lm_eval_longguide.evidence import Metric
from lm_eval_longguide.learning import mg, prompts
from lm_eval_longguide.learning.lesson import Lesson
from lm_eval_longguide.learning.study import MOST_PROMPT_TOKENS
from lm_eval_longguide.model import as_text
from lm_eval_longguide.models.cost import CHARACTERS_PER_TOKEN

# What cannot be known before the model has answered, in characters.
_USUAL_METRICS = [Metric(name=name, definition="." * 90) for name in prompts.METRIC_POOL[:7]]
_LINES, _RATINGS, _ORDERS = 900, 120, 120


class Cost(NamedTuple):
    calls: int
    tokens: int


def estimate(lesson: Lesson) -> dict[str, Cost]:
    """By step: the most calls with readable replies, and roughly their prompts and replies."""
    layout, rows = lesson.course.layout, lesson.rows
    # A model writes about twice as much as the references do.
    answer = fmean(
        len(as_text(layout.build(row, demos=lesson.demos.for_row(row))))
        + 2 * len(row.references[0])
        for row in rows
    )
    pool, names = mg.metric_pool(lesson.course.settings), [m.name for m in _USUAL_METRICS]
    rating = fmean(len(prompts.score(layout, _USUAL_METRICS, r, MOST_PROMPT_TOKENS)) for r in rows)
    characters = {
        "select": len(prompts.select(layout, pool, rows[: mg.BATCH], mg.EXCERPT_PIECES)) + _LINES,
        "define": len(prompts.define(layout, names)) + _LINES,
        "score": rating + _RATINGS,
        "write": len(prompts.write_mg(layout, _USUAL_METRICS)) + _LINES,
        "choose": answer + (_LINES + _ORDERS) / 2,
    }
    return {
        step: Cost(
            calls, int(calls * characters.get(step, answer + _ORDERS) / CHARACTERS_PER_TOKEN)
        )
        for step, calls in lesson.plan.items()
        if calls
    }
