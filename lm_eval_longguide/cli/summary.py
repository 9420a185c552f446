"""A guideline, its verdict and its cost, in words."""

from typing import TYPE_CHECKING

from lm_eval_longguide.core.arm import Length
from lm_eval_longguide.core.evidence import Verdict
from lm_eval_longguide.core.guideline import Guideline

if TYPE_CHECKING:
    from lm_eval_longguide.methods.training import Training


def guideline_lines(guideline: Guideline, name: str) -> list[str]:
    arm, layout = guideline.arms[name], guideline.prompt
    lines = [f"Instruction: {arm.instruction or layout.instruction}", f"Guideline ({name}):"]
    lines += [f"  {line}" for line in (arm.pattern or "(none)").splitlines()]
    if arm.length:
        lines.append(_length_line(arm.length))
    return lines + [f"Constraint: {constraint}" for constraint in layout.constraints]


def _length_line(rule: Length) -> str:
    short, middling, long = (rule.spelled(rule.ask * rule.at(size)) for size in (10, 100, 1000))
    if not rule.exponent:
        return f"Length: {short}, for every input"
    return f"Length: {short} for an input of 10 words, {middling} for 100, {long} for 1,000"


def verdict_lines(guideline: Guideline) -> list[str]:
    verdict, arm = guideline.evidence.verdict, guideline.arm_in_use()
    if verdict is None:
        return ["Verdict: none, as no rows were kept aside. By default that takes 30 rows in all."]
    if guideline.arms[arm].adds_nothing and not verdict.harms:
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


def calls_line(training: Training) -> str:
    ledger = training.caller.ledger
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
