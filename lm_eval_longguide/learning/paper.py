"""The paper's method (Long et al., 2025, Algorithm 1)."""

from collections.abc import Collection

from lm_eval_longguide.errors import GuidelineError, WindowError
from lm_eval_longguide.evidence import Evidence, Lengths
from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.learning.choice import choose_arm
from lm_eval_longguide.learning.mg import score_metrics, select_metrics, write_metric_guideline
from lm_eval_longguide.learning.ocg import (
    measure,
    write_output_constraints,
    write_reasoning_constraints,
)
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.prompt import Fitter

_MG_STEPS = ("select", "define", "score", "write")
STEPS: dict[Method, tuple[str, ...]] = {
    "none": (),
    "ocg": (),
    "mg": _MG_STEPS,
    "mg_ocg": _MG_STEPS,
    "paper": (*_MG_STEPS, "choose"),
}
"""The steps in which each method makes calls."""


def learn(study: Study, name: str, methods: Collection[Method]) -> Guideline:
    """Algorithm 1, as far as these methods need it."""
    needs_mg = any("write" in STEPS.get(method, ()) for method in methods)
    lengths = measure(study.rows)

    names = select_metrics(study) if needs_mg else []
    metrics = score_metrics(study, names)
    mg = write_metric_guideline(study, metrics)
    ocg = _output_constraints(study, lengths)
    evidence = Evidence(metrics=tuple(metrics), lengths=lengths, without=study.settings.without)
    guideline = Guideline(set=name, mg=mg, ocg=ocg, prompt=study.layout, evidence=evidence)
    if needs_mg and (reason := _why_no_mg(study, guideline)):
        guideline = _without_mg(study, guideline, methods, reason)
    return choose_arm(study, guideline) if "paper" in methods else guideline


def _output_constraints(study: Study, lengths: Lengths) -> str:
    if study.goal.result_only:
        return write_reasoning_constraints(lengths, study.rows)
    return write_output_constraints(lengths, study.settings.without)


def _why_no_mg(study: Study, guideline: Guideline) -> str | None:
    if guideline.mg:
        fitter = Fitter(study.layout, study.demos, study.caller.model, [guideline.guides["mg_ocg"]])
        try:
            fitter.check(study.rows)
        except WindowError:
            return "the one that the model wrote leaves no room for an input in the context window"
        return None
    metrics = guideline.evidence.metrics
    if not study.caller.requests:
        return "the learning prompts do not fit the context window"
    if not metrics:
        reason = "no reply in step 1 named metrics of the pool"
    elif "scores" not in study.settings.without and not any(metric.score for metric in metrics):
        reason = "no reply in step 2 gave scores from 1 to 5"
    else:
        reason = "no reply in step 3 gave a line for a metric"
    cut_off = study.caller.oddities["cut_off"]
    return reason + f" ({cut_off} replies reached the token cap, max_gen_toks)" * (cut_off > 0)


def _without_mg(
    study: Study, guideline: Guideline, methods: Collection[Method], reason: str
) -> Guideline:
    """An arm that is the MG cannot do without one. That is said before step 5 is paid for."""
    if {"mg", "mg_ocg"} & set(methods):
        study.caller.refuse_silence()
        raise GuidelineError(
            f"No metric guideline could be learned: {reason}. Use an instruct model with its chat "
            "template (--apply_chat_template), or load another model's with longguide_guidelines."
        )
    return guideline.changed(mg=()).with_evidence(why_no_mg=reason)
