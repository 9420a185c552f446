"""Improve a guideline, or a bare instruction, with APO or GEPA."""

from argparse import ArgumentParser, Namespace

from lm_eval_longguide.cli import options
from lm_eval_longguide.cli.console import say
from lm_eval_longguide.printable import printable


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("guideline", type=options.path)
    parser.add_argument(
        "file", nargs="?", type=options.path, help="its examples, unless its set is one of ours"
    )
    options.add_examples(parser, required=False)
    parser.add_argument("--method", type=str.lower, choices=["apo", "gepa"], default="apo")
    parser.add_argument(
        "--part",
        choices=["guideline", "instruction"],
        help="what to rewrite (default: the guideline, if there is one)",
    )
    parser.add_argument(
        "--max-calls", type=options.count, default=500, metavar="N", help="the budget (500)"
    )
    parser.add_argument(
        "--out", type=options.path, metavar="FILE", help="default: <guideline>.refined.json"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an edited --out")
    options.add_model(parser)


def run(arguments: Namespace) -> None:
    from lm_eval_longguide.cli.summary import calls_line, gain, guideline_lines
    from lm_eval_longguide.data.examples import input_mark, unseen
    from lm_eval_longguide.learning.course import Course
    from lm_eval_longguide.learning.own import learn_one, token_cap
    from lm_eval_longguide.learning.refine.refinement import Refinement
    from lm_eval_longguide.scoring.goal import goal_again
    from lm_eval_longguide.store.files import load_guideline, prepare_guideline, replace_guideline

    original, settings = load_guideline(arguments.guideline), options.settings_of(arguments)
    inputs, columns = [arguments.guideline], original.columns
    if arguments.file:
        source = options.own_file_of(arguments, columns)
        splits, inputs, columns = source.splits(), [*inputs, *source.files], source.columns
    else:
        from lm_eval_longguide.harness.spec import shipped_splits

        splits = shipped_splits(original)
    out = arguments.out or arguments.guideline.with_suffix(".refined.json")
    prepare_guideline(out, inputs, overwrite=arguments.overwrite)
    goal = goal_again(settings.select_by, original.provenance.selected_by)
    # The test rows stay out of it altogether, so that they can still judge the result.
    tested = set(original.provenance.test_marks.split())
    train = [row for row in unseen(splits.train, splits.test) if input_mark(row) not in tested]
    course = Course(original.set, original.prompt, train, (), settings, goal, original, columns)
    cap = original.framing.max_tokens or token_cap(course)
    speech = original.framing.model_copy(update={"max_tokens": cap})
    model = options.model_of(arguments, course.layout, speech, original.provenance.model)
    lesson = Refinement(course, model, arguments.method, arguments.part)
    guideline = learn_one(lesson)
    replace_guideline(guideline, out)

    check = guideline.evidence.refinement
    found = (
        f"On {check.rows} rows that the optimizer never saw, {check.score} is {check.before:.2f} "
        f"with the original and {check.after:.2f} with the new text: {gain(check)}."
        if check
        else "The optimizer found no better text."
    )
    kept = "the original" if guideline.sha256 == original.sha256 else "the new text"
    lines = [*guideline_lines(guideline, guideline.arm_in_use()), "", found]
    say(printable("\n".join([*lines, f"Saved {kept} to {out}", calls_line(lesson)])))
