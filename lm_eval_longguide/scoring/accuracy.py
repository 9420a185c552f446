"""Whether a worked answer ends in the right number."""

import re
from collections.abc import Sequence
from decimal import Decimal

SIGNATURE = "accuracy:marked-else-last-number|v1"

# A minus that follows a word or a bracket is a dash or a subtraction.
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-−])?[$€£]?"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
)
_SENTENCE_END = re.compile(r"\n|\. ")
_MARK = re.compile(r"####|\\boxed\{|\banswer(?: is\b|\**:)", re.IGNORECASE)


def final_number(text: str) -> Decimal | None:
    """The result in the last sentence that is marked as the answer, or else the last number."""
    marked = _MARK.split(text)[1:]
    for rest in reversed(marked):
        line = _SENTENCE_END.split(rest.lstrip("*: \t\n"), maxsplit=1)[0]
        # "#### Step 2" is a heading, and "#### 48 + 24 = 72" gives 72.
        if not line.lower().startswith("step") and (found := _NUMBER.search(line.split("=")[-1])):
            return _value(found)
    numbers = list(_NUMBER.finditer(text))
    return _value(numbers[-1]) if numbers else None


def accuracy(answer: str, references: Sequence[str]) -> float:
    number = final_number(answer)
    return 100.0 * (number is not None and number in map(final_number, references))


def _value(found: re.Match[str]) -> Decimal:
    return Decimal("-" * bool(found["minus"]) + found["digits"].replace(",", ""))
