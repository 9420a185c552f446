"""A guideline, its verdict and its cost, in words."""

from typing import TYPE_CHECKING

from lm_eval_longguide.evidence import Verdict
from lm_eval_longguide.guidelines import Arm, Guideline
from lm_eval_longguide.orders import LengthRule, Orders

if TYPE_CHECKING:
    from lm_eval_longguide.learning.lesson import Lesson


def guideline_lines(guideline: Guideline, arm: Arm) -> list[str]:
    guide, layout = guideline.guides[arm], guideline.prompt
    lines = [f"Instruction: {guide.instruction or layout.instruction}", f"Guideline ({arm}):"]
    lines += [f"  {line}" for line in (guide.pattern or "(none)").splitlines()]
    if isinstance(guide, Orders) and guide.rule:
        lines.append(_length_line(guide.rule))
    return lines + [f"Constraint: {constraint}" for constraint in layout.constraints]


def _length_line(rule: LengthRule) -> str:
    short, middling, long = (rule.spelled(rule.ask * rule.at(size)) for size in (10, 100, 1000))
    if not rule.exponent:
        return f"Length: {short}, for every input"
    return f"Length: {short} for an input of 10 words, {middling} for 100, {long} for 1,000"


def verdict_lines(guideline: Guideline) -> list[str]:
    verdict, arm = guideline.evidence.verdict, guideline.arm_in_use()
    if verdict is None:
        return ["Verdict: none, as no rows were kept aside. By default that takes 30 rows in all."]
    if not guideline.guides[arm].pattern and not verdict.harms:
        return [
            f"Verdict: the prompt has no guideline. It scores {verdict.score} "
            f"{verdict.before:.2f} on {verdict.rows} rows that learning never saw"
            f"{left_out(verdict)}."
        ]
    return [
        f"On {verdict.rows} rows that learning never saw, {verdict.score} is {verdict.before:.2f} "
        f"without the guideline and {verdict.after:.2f} with it: {gain(verdict)}.",
        f"Verdict: {_judgement(verdict)}.",
    ]


def calls_line(lesson: Lesson) -> str:
    ledger = lesson.caller.ledger
    by_step = ", ".join(f"{step} {own.paid}" for step, own in ledger.by_step().items())
    return ledger.spent().in_words(by_step and f" ({by_step})")


def gain(verdict: Verdict) -> str:
    change, margin = verdict.after - verdict.before, verdict.margin
    interval = f" (95% interval {change - (margin or 0):+.2f} to {change + (margin or 0):+.2f})"
    return f"{change:+.2f}{interval * (margin is not None)}{left_out(verdict)}"


def left_out(verdict: Verdict) -> str:
    return f", less {verdict.unanswered} more rows without an answer" * bool(verdict.unanswered)


def _judgement(verdict: Verdict) -> str:
    if verdict.lopsided:
        return f"none, as {verdict.one_sided} rows have an answer in one arm alone"
    if not verdict.can_tell:
        return "the rows are too few to tell"
    if verdict.harms:
        return "the guideline does harm, so the file selects none. --arm can still name it"
    return "the guideline helps" if verdict.clear else "the difference cannot be told from noise"
