"""Answering 2,000 rows on 32 connections, where a reply takes 200 ms and one in 50 takes 5 s.

Each time runs from the server's first request to its last reply. With --against, the folder of
another release's commands, `longguide apply` must be twice as fast as that one's.
"""

import argparse
import json
import tempfile
import time
from itertools import count
from pathlib import Path

import stand_in
from generated import COLUMNS, write_csv
from timing import LONGGUIDE, run

ROWS, CONNECTIONS = 2000, 32
USUAL, SLOW, SLOW_EVERY = 0.2, 5, 50
GUIDELINE = {"format_version": 1, "set": "rows", "prompt": {"instruction": "Summarize."}}


def seconds(commands: Path, interface: str) -> float:
    moments, numbers = [], count(1)

    def answer(_prompt: str, _seed: int) -> str:
        moments.append(time.perf_counter())
        time.sleep(USUAL if next(numbers) % SLOW_EVERY else SLOW)
        moments.append(time.perf_counter())
        return "Done."

    with tempfile.TemporaryDirectory() as scratch, stand_in.Server(answer) as server:
        folder, model = Path(scratch), stand_in.model_options(server, CONNECTIONS)
        if interface == "apply":
            (folder / "guide.json").write_text(json.dumps(GUIDELINE))
            rows = write_csv(folder / "rows.csv", ROWS)
            run(
                [commands / "longguide", "apply", "guide.json", rows, "--input", "text", *model],
                folder,
            )
        else:
            rows = write_csv(folder / "rows.csv", ROWS + 50)
            run([commands / "longguide", "task", rows, *COLUMNS, "--test-size", str(ROWS)], folder)
            task = ["--include_path", "tasks", "--tasks", "rows_longguide_none"]
            run([commands / "lm_eval", *task, *model], folder)
    if len(moments) != 2 * ROWS:
        raise SystemExit(f"{interface} made {len(moments) // 2} calls for {ROWS} rows.")
    return max(moments) - min(moments)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="BIN")
    against = parser.parse_args().against
    for interface in ("lm_eval", "apply"):
        ours = seconds(LONGGUIDE.parent, interface)
        print(f"{interface}: {ours:.1f} s", flush=True)
        if against:
            theirs = seconds(against, interface)
            print(f"  against {theirs:.1f} s: {theirs / ours:.1f} times as fast", flush=True)
            if interface == "apply" and theirs < 2 * ours:
                raise SystemExit("That is less than twice as fast.")


if __name__ == "__main__":
    main()
