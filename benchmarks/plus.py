"""`_plus` against the paper's method and no guideline, on test rows of the six English sets.

    python benchmarks/plus.py --url http://127.0.0.1:8611/v1/chat/completions

It goes on where it stopped. Each finished arm leaves its rows' scores in plus_scores/, and those
files alone make the tables: without --url, it only prints them. The answers go to results/.
After a change to a method, delete its files.
"""

import argparse
import json
import math
from collections.abc import Collection, Sequence
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from serving import draw_test_rows, server_arguments, server_parser, spec_of, use_store_of
from tabulate import tabulate

from lm_eval_longguide.core.evidence import winner
from lm_eval_longguide.core.examples import Example
from lm_eval_longguide.core.record import Record
from lm_eval_longguide.core.rules import copy_rate
from lm_eval_longguide.core.text import words
from lm_eval_longguide.metrics import METRICS as SCORERS
from lm_eval_longguide.metrics.floors import floor_scores
from lm_eval_longguide.metrics.overlap import rouge_l
from lm_eval_longguide.metrics.paired import paired_interval

Scores = dict[str, Any]

HERE = Path(__file__).parent
# Test rows and training rows. Articles are slow on a CPU.
SETS = {
    "commongen": (100, 50),
    "samsum": (100, 50),
    "personachat": (100, 50),
    "swipe": (100, 50),
    "xlsum": (50, 20),
    "cnn": (50, 20),
}
ARMS = {"none": "_none", "ocg": "_ocg", "paper": "", "plus": "_plus"}
METRICS = ("rougeL", "chrf", "bertscore", "words")


def run_arms(name: str, arms: list[str], arguments: argparse.Namespace) -> dict[str, Scores]:
    """In one evaluation, so that a prompt which two arms share is asked once."""
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    tasks = {arm: f"{name}_longguide{ARMS[arm]}" for arm in arms}
    test_rows, train_rows = arguments.rows or SETS[name]
    settings = {"train_size": train_rows, "reuse": True, "metrics": "bertscore"}
    metadata = {f"longguide_{key}": value for key, value in settings.items()}
    manager = TaskManager(include_defaults=False, metadata=metadata)
    spec = spec_of(name)
    rows, picked = spec.task.test, draw_test_rows(spec, test_rows)
    scratch = use_store_of(arguments.model)
    results = simple_evaluate(
        "local-chat-completions",
        server_arguments(arguments),
        list(tasks.values()),
        task_manager=manager,
        samples=dict.fromkeys(tasks.values(), picked),
        num_fewshot=arguments.num_fewshot,
        apply_chat_template=True,
    )
    scores = {}
    for arm, task in tasks.items():
        samples = sorted(results["samples"][task], key=lambda sample: sample["doc"]["row"])
        record = Record.model_validate(results["configs"][task]["metadata"]["longguide"])
        texts = [record.guideline, *(sample["filtered_resps"][0] for sample in samples)]
        (scratch / f"{task}-{arguments.num_fewshot}.json").write_text(json.dumps(texts, indent=1))
        scores[arm] = summarize([rows[number] for number in picked], samples, record)
    return scores


def summarize(rows: list[Example], samples: list[Any], record: Record) -> Scores:
    """Numbers only: the sets' texts are not ours to pass on."""
    answers = [sample["filtered_resps"][0] for sample in samples]
    learned, method = record.learned, record.method
    tokens = learned.provenance.tokens.items() if record.calls + record.calls_reused else ()
    return {
        "chose": winner(learned.evidence.race) if method == "plus" else record.selected,
        "calls": record.calls + record.calls_reused,
        "tokens": sum(n for step, n in tokens if (step == "race") == (method == "plus")),
        "copy_rate": fmean(map(copy_rate, rows, answers, strict=True)),
        "train_rows": learned.provenance.train_rows,
        "rows": [sample["doc"]["row"] for sample in samples],
        "groups": [[row.family for row in rows].index(row.family) for row in rows],
        **{metric: [round(sample[metric], 3) for sample in samples] for metric in METRICS},
    }


def without_a_model(name: str, picked: list[int]) -> Scores:
    task = spec_of(name).task
    rows = [task.test[number] for number in picked]

    def mean_score(answer: str, on: Sequence[Example]) -> float:
        return fmean(rouge_l(answer, row.references) for row in on)

    references = (row.references[0] for row in task.train)
    constant = max(references, key=lambda answer: mean_score(answer, task.train))
    return {
        "references' words": fmean(len(words(row.references[0])) for row in rows),
        "copied %": 100 * fmean(copy_rate(row, row.references[0]) for row in rows),
        **floor_scores(rows, SCORERS["rougeL"]),
        "one training reference": mean_score(constant, rows),
    }


def gain(sets: Collection[dict[str, Scores]], arm: str, base: str, metric: str) -> str:
    """The mean over these sets. They are independent, so their margins add in squares."""
    if any(s[arm][key] != s[base][key] for s in sets for key in ("rows", "train_rows")):
        raise SystemExit(f"The scores of {arm} and {base} are of different rows.")
    gains = [paired_interval(s[arm][metric], s[base][metric], s[arm]["groups"]) for s in sets]
    margin = math.hypot(*(own.margin for own in gains)) / len(gains)
    return f"{fmean(own.mean for own in gains):+.1f} ± {margin:.1f}"


def tables(sets: dict[str, dict[str, Scores]], floors: dict[str, Scores]) -> str:
    by_arm = [["Set", "Arm", "Chose", "Gain", *METRICS, "Copied", "Calls", "Tokens"]]
    for name, arms in sets.items():
        for arm, own in arms.items():
            gained = gain([arms], arm, "none", "rougeL") if arm != "none" else ""
            means = [f"{fmean(own[metric]):.1f}" for metric in METRICS]
            cost = [own["calls"], f"{own['tokens']:,}"]
            by_arm.append(
                [name, arm, own["chose"], gained, *means, f"{own['copy_rate']:.0%}", *cost]
            )
    by_set = [["Set", *next(iter(floors.values()))]] + [
        [name, *(f"{figure:.1f}" for figure in own.values())] for name, own in floors.items()
    ]
    means = [[f"Mean of {len(sets)} sets", *METRICS]] + [
        [f"{arm} against {base}", *(gain(sets.values(), arm, base, metric) for metric in METRICS)]
        for base, arm in combinations(ARMS, 2)
        if all(arm in arms and base in arms for arms in sets.values())
    ]
    return "\n\n".join(
        tabulate(table, "firstrow", "github", disable_numparse=True)
        for table in (means, by_arm, by_set)
    )


def main() -> None:
    parser = server_parser(__doc__)
    parser.add_argument("--num_fewshot", type=int, default=0)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--arms", nargs="+", choices=list(ARMS), default=["none", "paper", "plus"])
    parser.add_argument("--rows", nargs=2, type=int, metavar=("TEST", "TRAIN"))
    arguments = parser.parse_args()
    folder = HERE / "plus_scores" / f"{arguments.model}-{arguments.num_fewshot}-shot"
    scores, floors = {}, {}
    for name in arguments.sets:
        files = {arm: folder / f"{name}_{arm}.json" for arm in ARMS}
        missing = [arm for arm in arguments.arms if not files[arm].exists()]
        if arguments.url and missing:
            folder.mkdir(parents=True, exist_ok=True)
            for arm, own in run_arms(name, missing, arguments).items():
                files[arm].write_text(json.dumps(own) + "\n")
        if files["none"].exists():
            scores[name] = {a: json.loads(f.read_bytes()) for a, f in files.items() if f.exists()}
            if not (file := folder / f"{name}.json").exists():
                file.write_text(json.dumps(without_a_model(name, scores[name]["none"]["rows"])))
            floors[name] = json.loads(file.read_bytes())
    print(tables(scores, floors) if scores else f"{folder} holds no scores. Give --url.")


if __name__ == "__main__":
    main()
