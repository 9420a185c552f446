"""Learn a guideline from a file of examples, and test it on rows that learning never saw."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lm_eval_longguide.cli import options
from lm_eval_longguide.cli.console import say
from lm_eval_longguide.printable import printable

if TYPE_CHECKING:
    from lm_eval_longguide.learning.lesson import Lesson


def add_arguments(parser: ArgumentParser) -> None:
    options.add_task(parser)
    parser.add_argument(
        "--method", default="plus", help="plus (default), paper, none, mg, ocg, mg_ocg or general"
    )
    parser.add_argument("--num_fewshot", type=options.count, default=0, metavar="N")
    parser.add_argument("--system_instruction", metavar="TEXT")
    parser.add_argument("--out", type=options.path, default=Path("guide.json"), metavar="FILE")
    parser.add_argument("--overwrite", action="store_true", help="replace an edited --out")
    parser.add_argument("--max-calls", type=options.count, metavar="N", help="with the verdict's")
    parser.add_argument("--dry-run", action="store_true", help="give calls and tokens, and stop")
    options.add_model(parser)


def run(arguments: Namespace) -> None:
    from lm_eval_longguide.cli.summary import calls_line, guideline_lines, verdict_lines
    from lm_eval_longguide.data.own import set_name
    from lm_eval_longguide.learning import own
    from lm_eval_longguide.model import Speech
    from lm_eval_longguide.store.files import prepare_guideline, replace_guideline

    settings, method = options.settings_of(arguments), own.read_method(arguments.method)
    source, name = options.own_file_of(arguments), set_name(arguments.name or arguments.file.stem)
    course = own.own_course(name, arguments.instruction, source.splits(), settings, source.columns)
    speech = Speech(
        system_instruction=arguments.system_instruction,
        multiturn=True,
        max_tokens=own.token_cap(course),
    )
    if arguments.dry_run:
        from lm_eval_longguide.models.clients import FunctionModel

        unused = FunctionModel(str, "none", speech, 1)
        _say_estimate(own.own_lesson(course, unused, method, arguments.num_fewshot))
        return
    prepare_guideline(arguments.out, source.files, overwrite=arguments.overwrite)
    model = options.model_of(arguments, course.layout, speech)
    lesson = own.own_lesson(course, model, method, arguments.num_fewshot)
    guideline = own.learn_one(lesson)
    replace_guideline(guideline, arguments.out)
    lines = [*guideline_lines(guideline, guideline.arm_in_use()), f"Saved to {arguments.out}", ""]
    say(printable("\n".join([*lines, *verdict_lines(guideline), calls_line(lesson)])))


def _say_estimate(lesson: Lesson) -> None:
    from lm_eval_longguide.learning.estimate import estimate

    lesson.check()
    costs = estimate(lesson)
    say(f"{len(lesson.rows)} rows to learn from, and {len(lesson.course.test)} kept aside.")
    for step, cost in costs.items():
        say(f"  {step}: up to {cost.calls} calls, about {cost.tokens:,} tokens")
    tokens = sum(cost.tokens for cost in costs.values())
    say(f"In all: up to {lesson.planned_calls} calls, about {tokens:,} tokens. Nothing was spent.")
