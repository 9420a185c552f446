"""What each part of `plus` adds, on the training rows of three short sets that its probe left.

    python benchmarks/plus_parts.py --url http://127.0.0.1:8611/v1/chat/completions

Each row gets a guideline that was fitted without it.
It goes on where it stopped.
"""

import argparse
from itertools import islice
from statistics import fmean, geometric_mean

from serving import chat_model, server_parser, spec_of, use_store_of
from tabulate import tabulate

from lm_eval_longguide.core.arm import Arm, Length
from lm_eval_longguide.core.text import words
from lm_eval_longguide.methods.plus.method import Recipe, cross_fitted, probed_recipes, split_rows
from lm_eval_longguide.methods.training import Training
from lm_eval_longguide.metrics.paired import paired_interval
from lm_eval_longguide.models.caller import Caller
from lm_eval_longguide.models.store import Store

SETS = ("commongen", "samsum", "personachat")
# Each part, and the one that it is added to.
BUILDS_ON = {
    "One length for all": "No guideline",
    "A length for each input": "One length for all",
    "Calibration": "A length for each input",
    "Attributes": "Calibration",
}


def training_of(name: str, arguments: argparse.Namespace) -> Training:
    spec, folder = spec_of(name), use_store_of(arguments.model) / "parts" / name
    model = chat_model(spec, arguments.url, arguments.connections)
    training = Training(spec.task, model)
    training.start(Caller(model, Store.open(folder.joinpath, model.identity, reuse=True)))
    return training


def one_length(rows) -> Arm:
    return Arm(length=Length(scale=geometric_mean(len(words(r.references[0])) for r in rows)))


def column(name: str, arguments: argparse.Namespace) -> list[str]:
    training = training_of(name, arguments)
    probe, rows = split_rows(training)
    ours = probed_recipes(training, probe)
    calibrated = ours.get("calibrated length", ours["length"])
    parts = dict(islice(BUILDS_ON.items(), arguments.parts))
    recipes: dict[str, Recipe] = {
        "No guideline": ours["none"],
        "One length for all": one_length,
        "A length for each input": ours["length"],
        "Calibration": calibrated,
        "Attributes": ours.get("attributes and length", calibrated),
    }
    names = ["No guideline", *parts]
    arms = [cross_fitted(recipes[part], training.examples) for part in names]
    scores = dict(zip(names, training.scores(arms, rows, "parts"), strict=True))
    cells = [f"{fmean(scores['No guideline']):.1f}"]
    for part, base in parts.items():
        gain = paired_interval(scores[part], scores[base], [row.family for row in rows])
        cells.append(f"{gain.mean:+.1f} ± {gain.margin:.1f}" if gain.margin else "Not used")
    print(name, recipes["Attributes"](training.examples), cells, flush=True)
    return cells


def main() -> None:
    parser = server_parser(__doc__)
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--parts", type=int, help="only the first so many")
    arguments = parser.parse_args()
    columns = {name: column(name, arguments) for name in arguments.sets}
    print(tabulate({"Part": ["No guideline", *BUILDS_ON], **columns}, "keys", "github"))


if __name__ == "__main__":
    main()
