"""Write a task's logged answers in the format that alpaca_eval reads."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from lm_eval_longguide.cli import options
from lm_eval_longguide.core.log import log


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("results", nargs="+", type=options.path, help="results files or folders")
    parser.add_argument("--task", help="needed where the results hold several")
    parser.add_argument(
        "--out", type=options.path, default=Path("model_outputs.json"), metavar="FILE"
    )
    parser.add_argument("--overwrite", action="store_true")


def run(arguments: Namespace) -> None:
    from lm_eval_longguide.report.names import short_name
    from lm_eval_longguide.report.results import logged_answers
    from lm_eval_longguide.store.output import prepare, write_whole

    task, record, samples = logged_answers(arguments.results, arguments.task)
    generator = f"{short_name(record.model)}-{task}".replace("/", "__")
    rows = [
        {"instruction": row.input, "output": answer, "generator": generator}
        for row, answer in zip(samples.rows, samples.answers, strict=True)
        if answer is not None
    ]
    if left_out := len(samples.rows) - len(rows):
        log.warning("%d rows have no answer, and are left out", left_out)
    prepare(arguments.out, arguments.results, overwrite=arguments.overwrite)
    write_whole(arguments.out, json.dumps(rows, indent=2) + "\n")
    log.info("Wrote %d answers to %s", len(rows), arguments.out)
