"""Make leaderboards, ablation tables and gains with intervals from lm_eval's results."""

import argparse
from pathlib import Path

from lm_eval_longguide.cli.console import say


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results",
        nargs="+",
        type=Path,
        metavar="RESULTS",
        help="results files, or folders to search for them",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="write a .html, .md, .csv, .tex, .json or .txt file instead of printing",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace what is not a report")
    parser.add_argument(
        "--metric",
        help="the score to compare, such as chrf (default: each set's own, mostly rougeL)",
    )
    judge = parser.add_argument_group("judged properties (these cost calls)")
    judge.add_argument(
        "--judge-model", metavar="NAME", help="rate the answers on the metrics of the run's MG"
    )
    judge.add_argument(
        "--judge-url", metavar="URL", help="its OpenAI-compatible endpoint (default: OpenAI's)"
    )
    judge.add_argument(
        "--reuse", action=argparse.BooleanOptionalAction, help="take its stored ratings unchecked"
    )


def run(arguments: argparse.Namespace) -> None:
    from lm_eval_longguide.core.errors import SettingsError
    from lm_eval_longguide.core.log import log
    from lm_eval_longguide.metrics.endpoint import Endpoint
    from lm_eval_longguide.metrics.judge import Judge
    from lm_eval_longguide.report.build import build_report
    from lm_eval_longguide.report.formats import format_for
    from lm_eval_longguide.report.results import ResultsReader
    from lm_eval_longguide.store.output import prepare, write_whole

    judge = None
    if arguments.judge_model:
        judge = Judge(Endpoint(arguments.judge_model, arguments.judge_url, reuse=arguments.reuse))
    elif arguments.judge_url or arguments.reuse:
        raise SettingsError("--judge-url and --reuse need --judge-model.")
    out, form = arguments.out, format_for(arguments.out)
    reader = ResultsReader(arguments.metric)
    runs = reader.read(arguments.results)
    if out:
        prepare(out, reader.files_read, overwrite=arguments.overwrite or form.wrote(out))
    text = form.render(build_report(runs, judge=judge, notes=reader.notes))
    if out:
        write_whole(out, text)
        log.info("Wrote %s", out)
    else:
        say(text, end="")
