"""Time and memory with ten times the rows. The server answers at once."""

import argparse
import json
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import stand_in
from generated import COLUMNS, write_csv
from timing import LM_EVAL, LONGGUIDE, Usage, run


def learn(rows: int, folder: Path, model: list[str]) -> Usage:
    return run([LONGGUIDE, "learn", write_csv(folder / "rows.csv", rows), *COLUMNS, *model], folder)


def apply(rows: int, folder: Path, model: list[str]) -> Usage:
    learn(50, folder, model)
    new = write_csv(folder / "new.csv", rows)
    return run([LONGGUIDE, "apply", "guide.json", new, *model], folder)


def report(rows: int, folder: Path, _model: list[str]) -> Usage:
    """One model's 35 tasks, each with this many rows."""
    with ProcessPoolExecutor(1) as elsewhere:  # Or its memory would count as the command's.
        elsewhere.submit(_write_results, folder / "results", rows).result()
    return run([LONGGUIDE, "report", "results", "--out", "report.html"], folder)


def _write_results(folder: Path, rows: int) -> None:
    from report import write_results

    write_results(folder, few_shot=False, models=1, size=rows)


def full(rows: int, folder: Path, model: list[str]) -> Usage:
    """Generated rows stand in for SAMSum's upstream test split."""
    write_csv(folder / "samsum" / "test.csv", rows, header=("dialogue", "summary"))
    task = [
        "--tasks",
        "samsum_longguide_plus",
        "--metadata",
        json.dumps({"longguide_data": "full"}),
    ]
    output = ["--output_path", "results", "--log_samples"]
    return run([LM_EVAL, *task, *output, *model], folder, LONGGUIDE_UPSTREAM_DIR=str(folder))


# The smaller size. The larger is above most real use.
JOBS = {learn: 10_000, apply: 2_000, report: 200, full: 1_500}


def main() -> None:
    names = [job.__name__ for job in JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=names, default=names)
    wanted = parser.parse_args().jobs
    for job in (job for job in JOBS if job.__name__ in wanted):
        for rows in (JOBS[job], 10 * JOBS[job]):
            with tempfile.TemporaryDirectory() as scratch, stand_in.server() as server:
                seconds, megabytes = job(rows, Path(scratch), stand_in.model_options(server))
            print(f"{job.__name__}, {rows:,} rows: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
