"""A task's rows, and the seeded draws from them."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from statistics import median

from lm_eval_longguide.hashing import fingerprint
from lm_eval_longguide.text import words


@dataclass(frozen=True)
class Example:
    input: str
    references: tuple[str, ...]
    context: str = ""
    """Shown before the input, and never shortened in an answer's prompt."""
    cue: str = ""
    """Replaces the task's answer cue for this row."""
    group: str = ""
    """Rows that give each other away, such as the turns of one dialogue, share a group."""

    @property
    def family(self) -> str:
        return self.group or self.input


def hash_examples(examples: Sequence[Example]) -> str:
    return fingerprint([astuple(example) for example in examples])


def draw(examples: Sequence[Example], count: int, seed: int) -> list[Example]:
    """Up to `count` rows, in their own order."""
    chosen = random.Random(seed).sample(range(len(examples)), min(count, len(examples)))
    return [examples[index] for index in sorted(chosen)]


def without_outliers(examples: Sequence[Example]) -> list[Example]:
    """Leave out rows whose reference is absurdly long, as after vandalism or a pasting slip.

    One such row would set the OCG's maximum and mean. It must be far out on both counts: over 20
    times the median, and over six median deviations on a log scale, which spares tasks whose
    lengths really vary.
    """
    logs = [math.log1p(max(len(words(text)) for text in row.references)) for row in examples]
    middle = median(logs)
    limit = middle + max(math.log(20), 6 * median(abs(value - middle) for value in logs))
    return [row for row, value in zip(examples, logs, strict=True) if value <= limit]


class Demonstrations:
    """One seeded set of demonstrations for every row, with stand-ins where a row is among them."""

    def __init__(self, pool: Sequence[Example], shots: int, seed: str) -> None:
        self._order = random.Random(seed).sample(list(pool), len(pool))
        largest_family = max(Counter(row.family for row in pool).values(), default=0)
        # Training and test rows get equally many, so one family must always be to spare.
        self.shots = min(shots, len(pool) - largest_family)

    @property
    def usual(self) -> list[Example]:
        return self._order[: self.shots]

    def for_row(self, row: Example) -> list[Example]:
        if not self.shots:
            return []
        return [other for other in self._order if other.family != row.family][: self.shots]
