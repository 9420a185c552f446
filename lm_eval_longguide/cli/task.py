"""Write the harness tasks of a file of examples, for lm_eval --include_path."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from lm_eval_longguide.cli import options
from lm_eval_longguide.cli.console import say

_CLASS = "class: !function lm_eval_longguide.harness.task.LongGuideTask\n"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_task(parser)
    parser.add_argument("--out", type=options.path, default=Path("tasks"), metavar="FOLDER")
    parser.add_argument("--overwrite", action="store_true", help="replace the set's files")


def run(arguments: Namespace) -> None:
    import yaml

    from lm_eval_longguide.data.own import set_name
    from lm_eval_longguide.errors import DataError
    from lm_eval_longguide.guidelines import ARMS, Method
    from lm_eval_longguide.learning.own import own_course, token_cap
    from lm_eval_longguide.store.output import prepare, write_whole

    settings, source = options.settings_of(arguments), options.own_file_of(arguments)
    name = set_name(arguments.name or arguments.file.stem)
    course = own_course(name, arguments.instruction, source.splits(), settings, source.columns)
    if not course.test:
        raise DataError(
            f"{source.file} has too few rows to keep some aside. Give --test-size or --test-file."
        )
    exact = settings.select_by == "accuracy"
    spec = {
        "name": name,
        "max_tokens": token_cap(course),
        "score": "accuracy" if exact else "rougeL",
        "prompt": course.layout.model_dump(mode="json", exclude_defaults=True),
        "own": source.anchored().model_dump(mode="json", exclude_none=True),
    }
    chosen = settings.model_dump(
        mode="json", by_alias=True, exclude_defaults=True, exclude={"constraints"}
    )
    tasks = {m: f"{name}_longguide" + f"_{m}" * (m != "paper") for m in get_args(Method)}
    group = f"{name}_longguide_ablation"
    files: dict[str, object] = {
        "set.yml": {"metadata": {"version": 1.0}, **chosen, "longguide_set": spec},
        f"{group}.yaml": {"group": group, "task": [tasks[m] for m in (*ARMS, "paper")]},
    }
    for method, task in tasks.items():
        files[f"{task}.yaml"] = {"include": "set.yml", "task": task, "longguide_method": method}

    folder = arguments.out / name
    prepare(folder / "set.yml", overwrite=arguments.overwrite)
    for file, content in files.items():
        text = yaml.safe_dump(content, sort_keys=False, allow_unicode=True)
        write_whole(folder / file, _CLASS * (file == "set.yml") + text)
    say(f"Wrote {folder}, with {len(course.test)} test rows. Run it with:")
    run_these = f"{tasks['plus']},{tasks['none']}"
    say(
        f"lm_eval --include_path {shlex.quote(str(folder))} --tasks {run_these} "
        "--apply_chat_template --output_path results --log_samples --model ..."
    )
