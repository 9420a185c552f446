"""What a guideline gained over the same model, rows and prompts without one."""

from collections.abc import Sequence
from dataclasses import dataclass

from lm_eval_longguide.core.evidence import MOST_ONE_SIDED
from lm_eval_longguide.core.guideline import BASELINE
from lm_eval_longguide.core.record import NOT_A_MEAN
from lm_eval_longguide.metrics.paired import Estimate, mean_interval, paired_interval
from lm_eval_longguide.report.entries import Entry
from lm_eval_longguide.report.names import grouped
from lm_eval_longguide.report.runs import Result, Samples


@dataclass(frozen=True)
class Gain:
    verdict: str
    over_rows: Estimate | None = None
    over_seeds: Estimate | None = None
    clear: bool = False


def find_gains(entries: Sequence[Entry]) -> dict[Entry, Gain]:
    gains = {}
    for peers in grouped(entries, lambda entry: entry.conditions).values():
        baselines = [entry for entry in peers if entry.method == BASELINE]
        for entry in peers:
            if entry.method != BASELINE:
                gains[entry] = _gain(entry, _candidates(entry, baselines))
    return gains


def _candidates(entry: Entry, baselines: Sequence[Entry]) -> list[Result]:
    own = [run for other in baselines if other.model == entry.model for run in other.runs]
    first = entry.runs[0]
    if own or not first.weights_known:
        return own
    # A rerun stands under its own name, but its weights show that it is the same model.
    return [
        run
        for other in baselines
        for run in other.runs
        if (run.record.model, run.setup) == (first.record.model, first.setup)
    ]


def _baseline(run: Result, candidates: Sequence[Result]) -> Result | None:
    alike = [base for base in candidates if base.record.inputs_sha256 == run.record.inputs_sha256]
    return max(
        alike,
        key=lambda base: (base.seeds == run.seeds, base.file == run.file, bool(base.samples)),
        default=None,
    )


def _gain(entry: Entry, candidates: Sequence[Result]) -> Gain:
    if not candidates:
        return Gain(f"no gain to give: run {entry.conditions.set}_longguide_none too")
    pairs = [(run, base) for run in entry.runs if (base := _baseline(run, candidates))]
    if not pairs:
        return Gain("no gain to give: the none run had other prompts")
    share = f" ({len(pairs)} of {len(entry.runs)} seeds)" if len(pairs) < len(entry.runs) else ""
    of_means = mean_interval([run.score - base.score for run, base in pairs])
    over_seeds = of_means if len(pairs) > 1 else None
    logged = [(run.samples, base.samples) for run, base in pairs if run.samples and base.samples]
    if len(logged) < len(pairs):
        why = "for a wrapped task" if entry.runs[0].record.wraps else "without --log_samples"
        why = "for a score that is no mean" if NOT_A_MEAN in entry.conditions.scorer else why
        if unanswered := sum(run.unanswered + base.unanswered for run, base in pairs):
            share += f" ({unanswered} rows unanswered, so the two means are of other rows)"
        return Gain(f"no interval {why}{share}", Estimate(of_means.mean), over_seeds)
    over_rows = _over_rows(logged)
    if over_rows is None:
        return Gain("no gain to give: no row is scored in both arms")
    clear = over_rows.excludes_zero and (over_seeds is None or over_seeds.excludes_zero)
    rows = [pair for mine, base in logged for pair in zip(mine.answers, base.answers, strict=True)]
    one_sided = sum(pair.count(None) == 1 for pair in rows)
    if unanswered := sum(None in pair for pair in rows):
        share += f" ({unanswered} unanswered rows left out)"
    if all(mine.answers == base.answers for mine, base in logged):
        verdict, clear = "same answers as none", False
    elif one_sided > MOST_ONE_SIDED * len(rows):
        verdict, clear = f"no finding: {one_sided} rows have an answer in one arm alone", False
    elif over_rows.margin is None:
        verdict = "too few independent rows to tell"
    elif clear:
        verdict = "better" if entry.conditions.sign * over_rows.mean > 0 else "worse"
    else:
        verdict = "cannot be told from noise"
    return Gain(verdict + share, over_rows, over_seeds, clear)


def _over_rows(pairs: Sequence[tuple[Samples, Samples]]) -> Estimate | None:
    """A row's answers under all seeds form one cluster: more seeds are not more rows."""
    return paired_interval(
        [score for mine, _ in pairs for score in mine.scores],
        [score for _, base in pairs for score in base.scores],
        [group for mine, _ in pairs for group in mine.groups],
    )
