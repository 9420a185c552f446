"""The MG's metrics as properties: a judge rates the answers and the references from 1 to 5."""

from collections.abc import Mapping, Sequence
from statistics import fmean

from lm_eval_longguide.core.evidence import Rating
from lm_eval_longguide.core.log import log
from lm_eval_longguide.metrics.divergence import jensen_shannon
from lm_eval_longguide.metrics.judge import Judge, Judged
from lm_eval_longguide.report.entries import Entry
from lm_eval_longguide.report.names import grouped
from lm_eval_longguide.report.properties import Property

Metrics = tuple[Rating, ...]
Rated = dict[str, Property | None]
"""By metric. None where no answer and its reference both got a rating that could be read."""


def rate_properties(entries: Sequence[Entry], judge: Judge, notes: list[str]) -> dict[Entry, Rated]:
    metrics = _metrics_to_rate(entries, notes)
    # Arms often give the same answer, and all share the references: each text is rated once.
    texts = {
        asked: list(dict.fromkeys(t for entry in peers for pair in _pairs(entry) for t in pair))
        for asked, peers in grouped(metrics, metrics.__getitem__).items()
    }
    if calls := sum(map(len, texts.values())):
        log.info(
            "Rating properties takes up to %d calls to %s, and one more for each "
            "reply that cannot be read",
            *(calls, judge.endpoint.model),
        )
    ratings = {
        asked: dict(zip(items, judge.properties(items, asked), strict=True))
        for asked, items in texts.items()
    }
    cost = judge.endpoint.caller.ledger.spent()
    notes.append(f"{judge.endpoint.model} rated the properties. {cost.in_words()}")
    return {entry: _compare(entry, asked, ratings[asked]) for entry, asked in metrics.items()}


def _metrics_to_rate(entries: Sequence[Entry], notes: list[str]) -> dict[Entry, Metrics]:
    """One list for all of a model's arms on a set, since averages over two lists do not compare."""
    chosen: dict[Entry, Metrics] = {}
    logged = (entry for entry in entries if entry.logged)
    for (model, conditions), arms in grouped(logged, lambda e: (e.model, e.conditions)).items():
        learned = [run.record.learned for entry in arms for run in entry.runs]
        found = next(
            (
                g.evidence.metrics
                for g in learned
                if g.evidence.metrics and not g.evidence.why_no_mg
            ),
            (),
        )
        if found:
            asked = tuple(Rating(name=m.name, definition=m.definition) for m in found)
            chosen |= dict.fromkeys(arms, asked)
        else:
            notes.append(f"{model} has no MG for {conditions.set}, so the judge rated nothing.")
    return chosen


def _pairs(entry: Entry) -> list[tuple[Judged, Judged]]:
    instruction = entry.runs[0].record.learned.prompt.instruction
    return [
        (Judged(instruction, row, answer), Judged(instruction, row, row.references[0]))
        for _, samples in entry.logged
        for row, answer in zip(samples.rows, samples.answers, strict=True)
        if answer is not None
    ]


def _compare(entry: Entry, metrics: Metrics, ratings: Mapping[Judged, dict[str, float]]) -> Rated:
    pairs = [(ratings[answer], ratings[reference]) for answer, reference in _pairs(entry)]
    rated: Rated = {}
    for name in (metric.name for metric in metrics):
        read = [(round(a[name]), round(r[name])) for a, r in pairs if name in a and name in r]
        rated[name] = _property(read) if read else None
    return rated


def _property(pairs: Sequence[tuple[int, int]]) -> Property:
    divergence = jensen_shannon([a for a, _ in pairs], [r for _, r in pairs])
    return Property(divergence, fmean(a == r for a, r in pairs), len(pairs))
