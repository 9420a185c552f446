"""Whether a worked answer ends in the right number."""

import re
from collections.abc import Sequence
from decimal import Decimal

# A minus that follows a word or a bracket is a dash or a subtraction.
_NUMBER = re.compile(
    r"(?P<minus>(?<![\w)])[-−])?[$€£]?"
    r"(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3})+(?![0-9])|[0-9]+)(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+)"
)
_SENTENCE_END = re.compile(r"\n|\. ")
# The format that we ask for comes first. "#### Step 2" and "#### 2. Income" are headings.
_MARKS = (
    re.compile(r"####(?! ?(?:\**step|\d+\. +\**[^\W\d]))|\\boxed\{", re.IGNORECASE),
    re.compile(r"\banswer(?: is\b|\**:)", re.IGNORECASE),
)
_LATEX_SPELLING = re.compile(r"\{(,)\}|\\[!,]|\\(?=\$)")


def final_number(text: str) -> Decimal | None:
    """The result in the last sentence that is marked as the answer, or else the last number."""
    text = _LATEX_SPELLING.sub(r"\1", text)
    for rest in (rest for mark in _MARKS for rest in mark.split(text)[:0:-1]):
        sentence = _SENTENCE_END.split(rest.lstrip("*: \t\n"), maxsplit=1)[0]
        if found := _NUMBER.search(sentence.rpartition("=")[2]):  # "48 + 24 = 72" gives 72.
            return _value(found)
    numbers = list(_NUMBER.finditer(text))
    return _value(numbers[-1]) if numbers else None


def accuracy(answer: str, references: Sequence[str]) -> float:
    number = final_number(answer)
    return 100.0 * (number is not None and number in map(final_number, references))


def _value(found: re.Match[str]) -> Decimal:
    return Decimal("-" * bool(found["minus"]) + found["digits"].replace(",", ""))
