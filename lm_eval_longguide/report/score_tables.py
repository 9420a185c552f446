"""The tables that have a column for each set: the leaderboard and a model's ablation."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean

from lm_eval_longguide.core.guideline import BASELINE
from lm_eval_longguide.methods import listing, named
from lm_eval_longguide.metrics.paired import Estimate, mean_interval
from lm_eval_longguide.report.boards import Board
from lm_eval_longguide.report.entries import Entry
from lm_eval_longguide.report.names import grouped
from lm_eval_longguide.report.runs import Conditions, Result
from lm_eval_longguide.report.table import SELECTED, Cell, Number, Table, number

Floors = Mapping[Conditions, Mapping[str, float]]
Line = dict[Conditions, Entry]

NO_MODEL = "(no model)"
_SEEDS = "± is a 95% t interval over seeds."
_CAVEATS: dict[str, Callable[[Result], int]] = {
    "demonstrations were dropped to fit the window": lambda run: (
        run.record.window.demonstrations_dropped
    ),
    "inputs were shortened to fit the window": lambda run: run.record.window.inputs_shortened,
    "the score leaves out answers whose verdict was unread": lambda run: run.unscored,
}


def leaderboard(board: Board, floors: Floors) -> Table:
    lines = [
        _line(entries)
        for own in grouped(board.entries, lambda entry: entry.model).values()
        for entries in grouped(_contenders(own), lambda entry: entry.name).values()
    ]
    shared = _sets_to_average(lines)
    means = [_mean(line, shared) for line in lines]
    sign = board.columns[0].sign
    ranked = [sign * mean.mean for mean in means if mean]
    rows: list[list[Cell]] = []
    for line, mean in sorted(
        zip(lines, means, strict=True), key=lambda pair: _best_first(pair[1], sign)
    ):
        entry = next(iter(line.values()))
        scores = [_score(line[c]) if c in line else None for c in board.columns]
        rank = number(1 + sum(other > sign * mean.mean for other in ranked), 0) if mean else None
        rows.append([entry.model, entry.name, *scores, Number(mean) if mean else None, rank])
    rows += [[NO_MODEL, *row, None] for row in _floor_rows(floors, board.columns, shared)]
    return Table(
        kind="leaderboard",
        title=f"Leaderboard ({board.metric})",
        board=board.title,
        metric=board.metric,
        model=None,
        keys=["Model", "Method"],
        headings=[*map(_heading, board.columns), "Mean", "Rank"],
        rows=rows,
        notes=board.notes + _notes(lines, shared),
    )


def ablation(board: Board, entries: Sequence[Entry], floors: Floors) -> Table:
    """Of one model's entries."""
    columns = list(dict.fromkeys(entry.conditions for entry in entries))
    by_name = grouped(sorted(entries, key=lambda entry: entry.order), lambda entry: entry.name)
    lines = {name: _line(own) for name, own in by_name.items()}
    shared = _sets_to_average(list(lines.values()))
    rows: list[list[Cell]] = []
    for name, line in lines.items():
        scores = [
            _score(line[c], selected=_is_selected(line[c], entries)) if c in line else None
            for c in columns
        ]
        mean = _mean(line, shared)
        rows.append([name, *scores, Number(mean) if mean else None])
    marked = any(isinstance(cell, Number) and cell.selected for row in rows for cell in row)
    legend = [f"{SELECTED} Selected on the training rows, under one seed or more."] * marked
    return Table(
        kind="ablation",
        title=f"Ablation ({board.metric})",
        board=board.title,
        metric=board.metric,
        model=entries[0].model,
        keys=["Method"],
        headings=[*map(_heading, columns), "Mean"],
        rows=rows + _floor_rows(floors, columns, shared),
        notes=legend + _notes(list(lines.values()), shared),
    )


def _score(entry: Entry, *, selected: bool = False) -> Number:
    return Number(entry.score, selected=selected, unanswered=entry.unanswered)


def _contenders(entries: Sequence[Entry]) -> list[Entry]:
    """Single arms belong to the ablation, unless a model has nothing else for their set."""
    arms = named("arm")
    whole = {entry.conditions for entry in entries if entry.method not in arms}
    return [
        entry
        for entry in entries
        if entry.method == BASELINE or entry.method not in arms or entry.conditions not in whole
    ]


def _line(entries: Sequence[Entry]) -> Line:
    return {entry.conditions: entry for entry in entries}


def _sets_to_average(lines: Sequence[Line]) -> Collection[Conditions]:
    """The most sets that any line has; among equally many, those that the most lines have."""
    counts = Counter(frozenset(line) for line in lines)
    return max(counts, key=lambda sets: (len(sets), counts[sets]))


def _mean(line: Line, sets: Collection[Conditions]) -> Estimate | None:
    if not all(column in line for column in sets):
        return None
    by_seed = [{run.seeds: run.score for run in line[column].runs} for column in sets]
    if any(scores.keys() != by_seed[0].keys() for scores in by_seed):
        return Estimate(fmean(line[column].score.mean for column in sets))
    return mean_interval([fmean(scores[seeds] for scores in by_seed) for seeds in by_seed[0]])


def _best_first(mean: Estimate | None, sign: int) -> tuple[bool, float]:
    return mean is None, -sign * mean.mean if mean else 0


def _is_selected(arm: Entry, entries: Sequence[Entry]) -> bool:
    """Whether the paper's step 5 chose this arm, in its own run or in a run of the same variant."""
    choosers = [
        entry
        for entry in entries
        if listing(entry.method).kind == "choice"
        and entry.conditions == arm.conditions
        and entry.variant == arm.variant
    ]
    runs = [run for entry in choosers or [arm] for run in entry.runs]
    learned = [run.record.learned for run in runs]
    return any(
        g.selected == arm.method and g.evidence.training_scores and not g.edited for g in learned
    )


def _floor_rows(
    floors: Floors, columns: Sequence[Conditions], shared: Collection[Conditions]
) -> list[list[Cell]]:
    rows: list[list[Cell]] = []
    for name in dict.fromkeys(name for column in columns for name in floors.get(column, {})):
        scores = {column: floors[column][name] for column in columns if column in floors}
        mean = fmean(scores[c] for c in shared) if all(c in scores for c in shared) else None
        rows.append([name, *(number(scores.get(column)) for column in columns), number(mean)])
    return rows


def _heading(column: Conditions) -> str:
    return f"{column.set} ({column.shots}-shot)" if column.shots else column.set


def _notes(lines: Sequence[Line], shared: Collection[Conditions]) -> list[str]:
    notes = []
    if any(set(line) != set(shared) for line in lines):
        names = ", ".join(sorted(column.set for column in shared))
        notes.append(f"The mean is over {names}. A row that lacks one of them has no mean or rank.")
    if any(len(entry.runs) > 1 for line in lines for entry in line.values()):
        notes.append(_SEEDS)
    for own in grouped((e for line in lines for e in line.values()), lambda e: e.model).values():
        for caveat, holds in _CAVEATS.items():
            if sets := sorted({e.conditions.set for e in own if any(map(holds, e.runs))}):
                notes.append(f"{own[0].model}, {', '.join(sets)}: {caveat}. See its runs.")
    return notes
