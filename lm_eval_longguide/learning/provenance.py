"""How a guideline came to be, for its file."""

from collections.abc import Collection
from importlib.metadata import version

from lm_eval_longguide.data.examples import hash_examples, input_mark
from lm_eval_longguide.evidence import DROPPED, OWN_POOL, Provenance
from lm_eval_longguide.guidelines import Guideline, Method
from lm_eval_longguide.learning.course import Course
from lm_eval_longguide.learning.mg import metric_pool
from lm_eval_longguide.learning.prompts import METRIC_POOL
from lm_eval_longguide.learning.study import Study
from lm_eval_longguide.settings import Settings


def provenance(
    course: Course, study: Study, learned: Guideline, methods: Collection[Method], set_aside: int
) -> Provenance:
    """Work on a loaded guideline adds to what that one says of itself."""
    spent, model = study.caller.ledger.by_step(), study.caller.model
    earlier = course.loaded.provenance if course.loaded else Provenance(model=model.identity.public)
    marks = {*earlier.train_marks.split(), *map(input_mark, [*study.rows, *study.shown])}
    tested = course.test if "verdict" in spent else ()
    edited = ["edited"] if course.loaded and course.loaded.edited else []
    # A task of the same file tests on the verdict's rows, so its report must say that they chose.
    verdict = learned.evidence.verdict
    dropped = [DROPPED] if verdict and verdict.harms else []
    departures = [*earlier.departures, *edited, *dropped, *_departures(course.settings)]
    return Provenance(
        package_version=version("lm_eval_longguide"),
        model=earlier.model,
        reworked_by=model.identity.public if course.loaded else {},
        decoding=study.caller.decoding,
        seed=course.settings.seed,
        methods=tuple(sorted(methods)) or earlier.methods,
        selected_by=course.goal.name,
        departures=tuple(dict.fromkeys(departures)),
        sha256=learned.seal,
        train_rows=earlier.train_rows or len(study.rows),
        train_sha256=earlier.train_sha256 or hash_examples(study.rows),
        train_marks=" ".join(sorted(marks)),
        test_marks=earlier.test_marks or " ".join(sorted(map(input_mark, tested))),
        rows_set_aside=set_aside,
        calls=earlier.calls | {step: own.paid for step, own in spent.items()},
        tokens=earlier.tokens | {s: own.tokens_in + own.tokens_out for s, own in spent.items()},
        tokens_out=earlier.tokens_out | {step: own.tokens_out for step, own in spent.items()},
        tokens_estimated=any(own.estimated for own in spent.values())
        or bool(earlier.tokens and earlier.tokens_estimated),
        replies=dict(sorted((+study.caller.oddities).items())),
    )


def _departures(settings: Settings) -> list[str]:
    found = {
        "from demonstrations": settings.source == "demos",
        f"selected by {settings.select_by}": settings.select_by,
        "reselected": settings.reselect,
        OWN_POOL: metric_pool(settings) != METRIC_POOL,
    }
    return [name for name, holds in found.items() if holds]
