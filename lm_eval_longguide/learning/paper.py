"""The paper's method (Long et al., 2025, Algorithm 1)."""

from collections.abc import Collection, Sequence

from lm_eval_longguide.errors import GuidelineError, WindowError
from lm_eval_longguide.guidelines import ARMS, Evidence, Guideline, Method, Metric, arm_texts
from lm_eval_longguide.learning.choice import choose_arm
from lm_eval_longguide.learning.mg import (
    DRAWS,
    ROUNDS,
    score_metrics,
    select_metrics,
    write_metric_guideline,
)
from lm_eval_longguide.learning.ocg import measure, write_output_constraints
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.prompt import Fitter
from lm_eval_longguide.settings import Part

_MG_STEPS = ("select", "define", "score", "write")
STEPS: dict[Method, tuple[str, ...]] = {
    "none": (),
    "ocg": (),
    "mg": _MG_STEPS,
    "mg_ocg": _MG_STEPS,
    "paper": (*_MG_STEPS, "choose"),
}


def learn(name: str, study: Study, methods: Collection[Method]) -> Guideline:
    """Algorithm 1, as far as these methods need it."""
    needs_mg = any(STEPS[method] for method in methods)
    lengths = measure(study.rows)

    names = select_metrics(study) if needs_mg else []
    metrics = score_metrics(study, names)
    mg = write_metric_guideline(study, metrics)
    ocg = write_output_constraints(lengths, study.without)
    why_no_mg = _why_no_mg(study, metrics, mg, ocg) if needs_mg else None
    if why_no_mg:
        _require_no_mg_arm(study, methods, why_no_mg)
        mg = ()
    selected, scores = choose_arm(study, arm_texts(mg, ocg)) if "paper" in methods else (None, {})

    evidence = Evidence(
        metrics=tuple(metrics),
        lengths=lengths,
        training_scores=scores,
        why_no_mg=why_no_mg,
        without=study.without,
    )
    return Guideline(
        set=name, selected=selected, mg=mg, ocg=ocg, prompt=study.layout, evidence=evidence
    )


def planned_calls(methods: Collection[Method], rows: int, without: Sequence[Part]) -> int:
    """The most calls that `learn` makes when every reply can be read."""
    scored = "scores" not in without
    calls = {
        "select": ROUNDS,
        "define": 1 if scored else 0,
        "score": DRAWS * rows if scored else 0,
        "write": 1,
        "choose": len(ARMS) * rows,
    }
    return sum(calls[step] for step in {step for method in methods for step in STEPS[method]})


def _why_no_mg(
    study: Study, metrics: Sequence[Metric], mg: tuple[str, ...], ocg: str
) -> str | None:
    if mg:
        fitter = Fitter(
            study.layout, study.demos, study.caller.model, [arm_texts(mg, ocg)["mg_ocg"]]
        )
        try:
            fitter.check(study.rows)
        except WindowError:
            return "the one that the model wrote leaves no room for an input in the context window"
        return None
    if not study.caller.paid + study.caller.reused:
        return "the learning prompts do not fit the context window"
    if not metrics:
        reason = "no reply in step 1 named metrics of the pool"
    elif "scores" not in study.without and not any(metric.score for metric in metrics):
        reason = "no reply in step 2 gave scores from 1 to 5"
    else:
        reason = "no reply in step 3 gave a line for a metric"
    cut_off = study.caller.oddities["cut_off"]
    return reason + f" ({cut_off} replies reached the token cap, max_gen_toks)" * (cut_off > 0)


def _require_no_mg_arm(study: Study, methods: Collection[Method], why_no_mg: str) -> None:
    """An arm that is the MG cannot do without one. That is said before step 5 is paid for."""
    if {"mg", "mg_ocg"} & set(methods):
        study.caller.refuse_silence()
        raise GuidelineError(
            f"No metric guideline could be learned: {why_no_mg}. Use an instruct model with "
            "--apply_chat_template, or load another model's with longguide_guidelines."
        )
