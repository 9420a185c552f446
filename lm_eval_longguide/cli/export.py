"""Write a task's logged answers in the format that alpaca_eval reads."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lm_eval_longguide.cli import options
from lm_eval_longguide.log import log


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=options.path, help="results files or folders")
    parser.add_argument("--task", help="needed where the results hold several")
    parser.add_argument(
        "--out", type=options.path, default=Path("model_outputs.json"), metavar="FILE"
    )
    parser.add_argument("--overwrite", action="store_true")


def run(arguments: Namespace) -> None:
    from lm_eval_longguide.report.errors import ReportError
    from lm_eval_longguide.report.names import short_name
    from lm_eval_longguide.report.results import ResultsReader
    from lm_eval_longguide.store.output import prepare, write_whole

    reader = ResultsReader("rougeL")  # Unlike the win rate, every run has it.
    runs = reader.read(arguments.results)
    chosen = [run for run in runs if arguments.task in (None, run.task)]
    if len(chosen) != 1:
        held = ", ".join(f"{run.task} in {run.file.path.name}" for run in chosen or runs)
        raise ReportError(f"Name one results file and one --task. There are: {held}.")
    (run,) = chosen
    if run.samples is None:
        raise ReportError(f"{run.task} has no answers on file: run lm_eval with --log_samples.")
    generator = f"{short_name(run.record.model)}-{run.task}".replace("/", "__")
    rows = [
        {"instruction": row.input, "output": answer, "generator": generator}
        for row, answer in zip(run.samples.rows, run.samples.answers, strict=True)
    ]
    prepare(arguments.out, reader.files_read, overwrite=arguments.overwrite)
    write_whole(arguments.out, json.dumps(rows, indent=2) + "\n")
    log.info("Wrote %d answers to %s", len(rows), arguments.out)
