"""Steps 1 to 3: the metric guideline. A step that gets no metrics makes no call."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from statistics import fmean, median

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.evidence import Metric
from lm_eval_longguide.learning import prompts
from lm_eval_longguide.learning.questions import Question, ask
from lm_eval_longguide.learning.study import MOST_PROMPT_TOKENS, Study
from lm_eval_longguide.model import Request
from lm_eval_longguide.replies import TOP, read_lines, read_scores, read_selection
from lm_eval_longguide.settings import Settings

# The paper's Appendix F.
ROUNDS = 5
BATCH = 5
DRAWS = 3

TEMPERATURE = 0.7
EXCERPT_PIECES = 100
SELECTION_TOKENS = 512


def metric_pool(settings: Settings) -> tuple[str, ...]:
    usual = {name.lower(): name for name in prompts.METRIC_POOL}
    names = [*(settings.pool or prompts.METRIC_POOL), *settings.pool_add]
    return tuple({name.lower(): usual.get(name.lower(), name) for name in names}.values())


def select_metrics(study: Study) -> list[str]:
    """Step 1: the sorted union of the model's top five for several batches."""
    pool = metric_pool(study.settings)
    if len(pool) <= TOP:
        return sorted(pool)
    rng = random.Random(study.settings.seed)

    def question(batch: Sequence[Example]) -> Question:
        usual, simpler = (
            study.request(
                partial(form, study.layout, pool, batch), SELECTION_TOKENS, pieces=EXCERPT_PIECES
            )
            for form in (prompts.select, prompts.select_simply)
        )
        return Question(usual, simpler)

    batches = [rng.sample(study.rows, min(BATCH, len(study.rows))) for _ in range(ROUNDS)]
    read = partial(read_selection, pool=pool)
    rounds = ask(study.caller, "select", [question(batch) for batch in batches], read)
    return sorted({name for readings in rounds for names in readings for name in names})


def score_metrics(study: Study, names: Sequence[str]) -> list[Metric]:
    """Step 2: define the metrics for this task, and rate every training reference on them."""
    if not names or "scores" in study.settings.without:
        return [Metric(name=name) for name in names]
    definitions = _ask_for_lines(
        study,
        "define",
        names,
        prompts.define(study.layout, names),
        prompts.define_simply(study.layout, names),
    )
    metrics = [Metric(name=name, definition=definitions.get(name)) for name in names]
    ratings = _rate_references(study, metrics)
    return [
        metric.model_copy(update={"score": round(fmean(scores), 2), "rows_scored": len(scores)})
        if (scores := ratings[metric.name])
        else metric
        for metric in metrics
    ]


def write_metric_guideline(study: Study, metrics: Sequence[Metric]) -> tuple[str, ...]:
    """Step 3: one line for each metric, fitted to its score."""
    known = [metric for metric in metrics if metric.score or "scores" in study.settings.without]
    if not known:
        return ()
    names = [metric.name for metric in known]
    lines = _ask_for_lines(
        study,
        "write",
        names,
        prompts.write_mg(study.layout, known),
        prompts.write_mg_simply(study.layout, known),
    )
    return tuple(f"- {name}: {lines[name]}" for name in names if name in lines)


def self_consistent(draws: Sequence[float]) -> float:
    """The score that most draws gave, else their median."""
    score, votes = Counter(draws).most_common(1)[0]
    return score if 2 * votes > len(draws) else median(draws)


def _rate_references(study: Study, metrics: Sequence[Metric]) -> dict[str, list[float]]:
    """For each metric, the score of every row that has one."""
    names = [metric.name for metric in metrics]

    def request(form: Callable[..., str], row: Example, pieces: int, draw: int) -> Request | None:
        write = partial(form, study.layout, metrics, row)
        cap = 64 + 16 * len(names)
        return study.request(write, cap, pieces=pieces, temperature=TEMPERATURE, draw=draw)

    questions = [
        Question(
            request(prompts.score, row, MOST_PROMPT_TOKENS, draw),
            request(prompts.score_simply, row, EXCERPT_PIECES, draw),
        )
        for draw in range(DRAWS)
        for row in study.rows
    ]
    read = partial(read_scores, names=names)
    answers = ask(
        study.caller, "score", questions, read, lambda found: 2 * len(found) >= len(names)
    )
    draws = [_merged(readings) for readings in answers]
    rows = [draws[index :: len(study.rows)] for index in range(len(study.rows))]
    return {
        name: [
            self_consistent(scores)
            for row in rows
            if (scores := [draw[name] for draw in row if name in draw])
        ]
        for name in names
    }


def _ask_for_lines(
    study: Study, step: str, names: Sequence[str], usual: str, simpler: str
) -> dict[str, str]:
    cap = 64 + 56 * len(names)
    question = Question(study.request(lambda _: usual, cap), study.request(lambda _: simpler, cap))

    def read(reply: str) -> dict[str, str]:
        # A model that repeats our prompt has written nothing.
        lines = read_lines(reply, names).items()
        return {name: line for name, line in lines if line not in f"{usual}\n{simpler}"}

    (readings,) = ask(study.caller, step, [question], read, lambda found: len(found) == len(names))
    return _merged(readings)


def _merged[Value](readings: Sequence[dict[str, Value]]) -> dict[str, Value]:
    """A second try fills the gaps of the first."""
    return {name: value for reading in readings[::-1] for name, value in reading.items()}
