"""A report: every table is made here once, and the formats only lay them out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from lm_eval_longguide.core.record import NOT_A_MEAN
from lm_eval_longguide.metrics import OVERLAP
from lm_eval_longguide.metrics.floors import floor_scores
from lm_eval_longguide.metrics.judge import Judge
from lm_eval_longguide.report.boards import Board, make_boards
from lm_eval_longguide.report.detail_tables import (
    gain_table,
    judged_table,
    property_table,
    run_table,
)
from lm_eval_longguide.report.entries import Entry, make_entries
from lm_eval_longguide.report.gains import Gain, find_gains
from lm_eval_longguide.report.judged import Rated, rate_properties
from lm_eval_longguide.report.names import grouped
from lm_eval_longguide.report.properties import Measured, measure_lengths
from lm_eval_longguide.report.runs import Conditions, Result
from lm_eval_longguide.report.score_tables import Floors, ablation, leaderboard
from lm_eval_longguide.report.table import Table


@dataclass(frozen=True)
class ModelPart:
    model: str
    entries: list[Entry]
    gains: dict[Entry, Gain]
    lengths: dict[Entry, Measured]
    tables: list[Table]


@dataclass(frozen=True)
class Section:
    title: str
    leaderboard: Table
    models: list[ModelPart]


@dataclass(frozen=True)
class Report:
    sections: list[Section]
    notes: list[str]

    @property
    def tables(self) -> list[Table]:
        """The leaderboards come first."""
        parts = [part for section in self.sections for part in section.models]
        details = [table for part in parts for table in part.tables]
        return [section.leaderboard for section in self.sections] + details


def build_report(
    runs: Sequence[Result], *, judge: Judge | None = None, notes: Sequence[str] = ()
) -> Report:
    notes = list(notes)
    entries = make_entries(runs, notes)
    if unlogged := sum(
        not (run.samples or run.record.wraps or NOT_A_MEAN in run.conditions.scorer)
        for entry in entries
        for run in entry.runs
    ):
        notes.append(
            f"{unlogged} of the tasks have no samples file beside their results file. Paired "
            "intervals, floors and properties need one: run lm_eval with --log_samples."
        )
    floors = _floors(runs, notes)
    rated = rate_properties(entries, judge, notes) if judge else {}
    gains, lengths = find_gains(entries), measure_lengths(entries)
    sections = [
        Section(
            board.title,
            leaderboard(board, floors),
            [
                _model_part(board, own, floors, _of(own, gains), _of(own, lengths), rated)
                for own in grouped(board.entries, lambda entry: entry.model).values()
            ],
        )
        for board in make_boards(entries)
    ]
    return Report(sections, list(dict.fromkeys(notes)))


def _model_part(
    board: Board,
    entries: list[Entry],
    floors: Floors,
    gains: dict[Entry, Gain],
    lengths: dict[Entry, Measured],
    rated: Mapping[Entry, Rated],
) -> ModelPart:
    tables = [ablation(board, entries, floors)]
    if gains:
        tables.append(gain_table(board.title, gains))
    if lengths:
        tables.append(property_table(board.title, lengths, rated))
    if own_ratings := _of(entries, rated):
        tables.append(judged_table(board.title, own_ratings))
    tables.append(run_table(board.title, entries))
    return ModelPart(entries[0].model, entries, gains, lengths, tables)


def _of[Finding](
    entries: Sequence[Entry], findings: Mapping[Entry, Finding]
) -> dict[Entry, Finding]:
    return {entry: findings[entry] for entry in entries if entry in findings}


def _floors(runs: Sequence[Result], notes: list[str]) -> Floors:
    rows = {run.conditions.rows: run.samples.rows for run in runs if run.samples}
    metrics = {metric.name: metric for metric in OVERLAP}
    scores = cache(lambda key, name: floor_scores(rows[key], metrics[name]))
    floors: dict[Conditions, dict[str, float]] = {}
    for column in (run.conditions for run in runs):
        if column.metric not in metrics:
            notes.append(f"Floors are given for {', '.join(metrics)}, not for {column.metric}.")
        elif column.scorer != metrics[column.metric].signature:
            notes.append(f"{column.set} has no floors where its scorer was not this release's.")
        elif column.rows in rows:
            floors[column] = scores(column.rows, column.metric)
    return floors
