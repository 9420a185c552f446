"""Generated text for the speed benchmarks."""

import csv
import random
import string
from itertools import accumulate
from pathlib import Path

COLUMNS = ["--input", "text", "--output", "summary", "--instruction", "Summarize."]
"""The options that read what `write_csv` writes."""


class Writer:
    """Text whose words follow Zipf's law, so that stemming and its cache work as on real text."""

    def __init__(self) -> None:
        self.random = random.Random(0)
        self._words = [
            "".join(self.random.choices(string.ascii_lowercase, k=self.random.randint(2, 8)))
            for _ in range(30_000)
        ]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))

    def text(self, mean_length: int, japanese: bool = False) -> str:
        count = max(1, round(mean_length * self.random.uniform(0.4, 1.6)))
        if japanese:
            return "".join(chr(self.random.randint(0x3042, 0x3093)) for _ in range(count)) + "。"
        words = self.random.choices(self._words, cum_weights=self._weights, k=count)
        return " ".join(" ".join(words[n : n + 18]).capitalize() + "." for n in range(0, count, 18))


def write_csv(path: Path, rows: int, header: tuple[str, str] = ("text", "summary")) -> Path:
    """Of about SAMSum's lengths."""
    writer = Writer()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(header)
        table.writerows((writer.text(95), writer.text(20)) for _ in range(rows))
    return path
