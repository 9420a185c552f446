"""A guideline and its verdict, in words."""

from lm_eval_longguide.evidence import Verdict
from lm_eval_longguide.guidelines import Arm, Guideline

FEWEST_TO_TELL = 10


def guideline_lines(guideline: Guideline, arm: Arm) -> list[str]:
    guide, layout = guideline.guides[arm], guideline.prompt
    lines = [f"Instruction: {guide.instruction or layout.instruction}", f"Guideline ({arm}):"]
    lines += [f"  {line}" for line in (guide.pattern or "(none)").splitlines()]
    return lines + [f"Constraint: {constraint}" for constraint in layout.constraints]


def verdict_lines(guideline: Guideline) -> list[str]:
    verdict, arm = guideline.evidence.verdict, guideline.arm_in_use()
    if verdict is None:
        return ["Verdict: none. No rows were kept aside, or too few to tell (under 30 in all)."]
    if not guideline.guides[arm].pattern:
        return [
            f"Verdict: the prompt has no guideline. It scores {verdict.score} "
            f"{verdict.before:.2f} on {verdict.rows} rows that learning never saw."
        ]
    return [
        f"On {verdict.rows} rows that learning never saw, {verdict.score} is {verdict.before:.2f} "
        f"without the guideline and {verdict.after:.2f} with it: {gain(verdict)}.",
        f"Verdict: {_judgement(verdict)}.",
    ]


def gain(verdict: Verdict) -> str:
    change, margin = verdict.after - verdict.before, verdict.margin
    if margin is None:
        return f"{change:+.2f}"
    return f"{change:+.2f} (95% interval {change - margin:+.2f} to {change + margin:+.2f})"


def _judgement(verdict: Verdict) -> str:
    change = verdict.after - verdict.before
    if verdict.margin is None or verdict.rows < FEWEST_TO_TELL:
        return "the rows are too few to tell"
    if abs(change) <= verdict.margin:
        return "the difference cannot be told from noise"
    return "the guideline helps" if change > 0 else 'it does harm. Set "selected" to "none"'
