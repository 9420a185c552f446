"""`_plus` against the paper's method and no guideline, on test rows of the six English sets.

    python benchmarks/plus.py --url http://127.0.0.1:8611/v1/chat/completions

It goes on where it stopped. Each finished arm leaves its rows' scores in plus_scores/, and those
files alone make the table: without --url, it only prints that. The answers go to results/.
"""

import argparse
import json
import os
import random
from pathlib import Path
from statistics import fmean
from typing import Any

from tabulate import tabulate

from lm_eval_longguide.data.examples import Example
from lm_eval_longguide.learning.methods import STEPS
from lm_eval_longguide.learning.plus.attributes import copy_rate
from lm_eval_longguide.scoring.floors import floor_scores
from lm_eval_longguide.scoring.paired import paired_interval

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
ARMS = {"none": "_none", "paper": "", "plus": "_plus"}
METRICS = ("rougeL", "chrf", "bertscore", "words")


def run_arm(name: str, arm: str, arguments: argparse.Namespace) -> dict[str, Any]:
    from lm_eval import simple_evaluate
    from lm_eval.tasks import TaskManager

    task, (test_rows, train_rows) = f"{name}_longguide{ARMS[arm]}", SETS[name]
    settings = {"train_size": train_rows, "reuse": True, "metrics": "bertscore"}
    metadata = {f"longguide_{key}": value for key, value in settings.items()}
    manager = TaskManager(include_defaults=False, metadata=metadata)
    rows: list[Example] = list(manager.load(task)["tasks"][task].course.test)
    # A draw, since the first hundred turns of Persona-Chat are of four dialogues.
    picked = sorted(random.Random(0).sample(range(len(rows)), test_rows))
    scratch = HERE.parent / "results" / f"plus-{arguments.model}"
    scratch.mkdir(parents=True, exist_ok=True)
    # Every model is "m" to its server, so each needs a store of its own.
    os.environ["LONGGUIDE_HOME"] = str(scratch)
    server = {"model": "m", "base_url": arguments.url, "max_length": 6144}
    results = simple_evaluate(
        "local-chat-completions",
        server | {"num_concurrent": 4, "timeout": 1200},
        [task],
        task_manager=manager,
        samples={task: picked},
        num_fewshot=arguments.num_fewshot,
        apply_chat_template=True,
        use_cache=str(scratch / "cache"),
    )
    samples = sorted(results["samples"][task], key=lambda sample: sample["doc"]["row"])
    answers, rows = [s["filtered_resps"][0] for s in samples], [rows[n] for n in picked]
    (scratch / f"{task}-{arguments.num_fewshot}.json").write_text(json.dumps(answers, indent=1))
    record = results["configs"][task]["metadata"]["longguide"]
    tokens = record["learned"]["provenance"]["tokens"]
    return {
        "rows": picked,
        "groups": [[row.family for row in rows].index(row.family) for row in rows],
        **{metric: [round(sample[metric], 3) for sample in samples] for metric in METRICS},
        "copy_rate": fmean(map(copy_rate, rows, answers)),
        "references_copy_rate": fmean(copy_rate(row, row.references[0]) for row in rows),
        "floors": floor_scores(rows, "rougeL"),
        "calls": record["calls"] + record["calls_reused"],
        "tokens": sum(tokens.get(step, 0) for step in STEPS[record["method"]]),
    }


def table(scores: dict[tuple[str, str], dict[str, Any]]) -> str:
    lines, gains = [], {arm: {} for arm in ARMS}
    for (name, arm), own in scores.items():
        shown = ""
        if arm != "none" and (base := scores.get((name, "none"))):
            gain = paired_interval(own["rougeL"], base["rougeL"], own["groups"])
            gains[arm][name], shown = gain.mean, f"{gain.mean:+.1f} ± {gain.margin:.1f}"
        means = [f"{fmean(own[metric]):.1f}" for metric in METRICS]
        copied = f"{own['copy_rate']:.0%} ({own['references_copy_rate']:.0%})"
        floors = " / ".join(f"{floor:.1f}" for floor in own["floors"].values())
        lines.append([name, arm, shown, *means, copied, floors, own["calls"], own["tokens"]])
    headings = ["Set", "Arm", "Gain", *METRICS, "Copied (references)", "Floors", "Calls", "Tokens"]
    text = tabulate(lines, headings, tablefmt="github", disable_numparse=True)
    if both := sorted(gains["paper"].keys() & gains["plus"].keys()):
        means = [f"{arm} {fmean(gains[arm][n] for n in both):+.1f}" for arm in ("paper", "plus")]
        text += f"\n\nMean gain over {', '.join(both)}: {', '.join(means)}"
    return text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="of a chat server that calls its model m")
    parser.add_argument("--model", default="360M", help="names the files")
    parser.add_argument("--num_fewshot", type=int, default=0)
    parser.add_argument("--sets", nargs="+", choices=list(SETS), default=list(SETS))
    arguments = parser.parse_args()
    folder = HERE / "plus_scores" / f"{arguments.model}-{arguments.num_fewshot}-shot"
    scores = {}
    for name in arguments.sets:
        for arm in ARMS:
            file = folder / f"{name}_{arm}.json"
            if arguments.url and not file.exists():
                content = json.dumps(run_arm(name, arm, arguments))
                folder.mkdir(parents=True, exist_ok=True)
                file.write_text(content + "\n")
            if file.exists():
                scores[name, arm] = json.loads(file.read_bytes())
    print(table(scores))


if __name__ == "__main__":
    main()
