"""Times `longguide report` on 10 models x 35 tasks x 200 rows of generated text.

Run it from the repository's root: python benchmarks/report.py
"""

import argparse
import sys
import tempfile
from pathlib import Path

from generated import Writer
from timing import LONGGUIDE, run

from lm_eval_longguide.core.examples import Example

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "report"))
from written_runs import Task, write_run

MODELS, ROWS = 10, 200
MOST_SECONDS, MOST_MEGABYTES = 10, 1000
METHODS = ("none", "mg", "ocg", "mg_ocg", "paper")
# About the mean lengths of the paper's inputs and references, and its numbers of shots.
SETS = {
    "samsum": (95, 20, 3),
    "cnn": (650, 52, 3),
    "xlsum": (410, 21, 5),
    "swipe": (120, 62, 3),
    "iwslt17_en_ja": (17, 37, 3),
    "personachat": (160, 10, 5),
    "commongen": (4, 12, 5),
}


def write_results(folder: Path, few_shot: bool, models: int = MODELS, size: int = ROWS) -> None:
    writer = Writer()
    rows = {
        name: [
            Example(writer.text(source), (writer.text(target, name.endswith("_ja")),))
            for _ in range(size)
        ]
        for name, (source, target, _) in SETS.items()
    }
    for model in range(models):
        tasks = [
            Task(
                method,
                set=name,
                rows=rows[name],
                # Models write more than the references do.
                answers=[writer.text(40 + 2 * target, name.endswith("_ja")) for _ in range(size)],
                scores=[writer.random.uniform(0, 40 + METHODS.index(method)) for _ in range(size)],
                record={
                    "shots.used": shots * few_shot,
                    "learned.evidence.lengths.unit": "characters"
                    if name.endswith("_ja")
                    else "words",
                },
            )
            for name, (_, target, shots) in SETS.items()
            for method in METHODS
        ]
        write_run(folder / f"model-{model}", *tasks, model=f"model-{model}")


def measure(folder: Path, out: Path) -> bool:
    seconds, megabytes = run([LONGGUIDE, "report", folder, "--out", out], folder)
    written = out.stat().st_size / 1e6
    print(f"{out.suffix}: {seconds:.1f} s, {megabytes:.0f} MB of memory, {written:.1f} MB written")
    return seconds < MOST_SECONDS and megabytes < MOST_MEGABYTES


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--few-shot", action="store_true", help="log prompts with demonstrations")
    parser.add_argument("--formats", nargs="+", default=["txt", "html"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "results"
        write_results(folder, arguments.few_shot)
        print(
            f"{sum(file.stat().st_size for file in folder.rglob('*.json*')) / 1e6:.0f} MB to read"
        )
        met = [measure(folder, Path(scratch) / f"report.{suffix}") for suffix in arguments.formats]
    if not all(met):
        sys.exit(f"Over the target of {MOST_SECONDS} s and {MOST_MEGABYTES} MB.")


if __name__ == "__main__":
    main()
