from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lm_eval_longguide.metrics.accuracy import accuracy, final_number
from lm_eval_longguide.metrics.preference import read_preference


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("48 + 24 = 72\n#### 72", "72"),
        ("#### 1,080.50 dollars, in 2 parts", "1080.5"),
        ("#### -$3", "-3"),
        ("The answer is 5. Check: 5 + 1 = 6", "5"),
        ("**Answer:**\n7 apples in 2 bags", "7"),
        (r"So \boxed{12}. It took 3 steps", "12"),
        ("#### Step 1\nShe has 9", "9"),
        ("#### 48 + 24 = 72", "72"),
        ("She has 10-4", "4"),
        ("It is 8.\n#### <number>", "8"),
        (r"\boxed{70{,}000}", "70000"),
        (r"\boxed{\$70,\!000}", "70000"),
        ("#### 18\n\nThe answer is based on 9 eggs.", "18"),
        ("#### 1. Eggs\n#### 2. Income\nShe makes $18.", "18"),
        ("No idea.", None),
    ],
)
def test_the_final_number(text, number):
    assert final_number(text) == (number and Decimal(number))


@given(st.text(), st.integers(-(10**9), 10**9))
def test_a_marked_last_line_decides_whatever_came_before(steps, number):
    assert accuracy(f"{steps}\n#### {number:,}.00", [f"#### {number}"]) == 100
    assert accuracy(f"{steps}\n#### {number + 1}", [f"#### {number}"]) == 0


@pytest.mark.parametrize(
    ("reply", "letter"),
    [
        ("B", "B"),
        ("**a**.", "A"),
        ("The better reply is B.", "B"),
        ("Reply A is better.", "A"),
        ("A good reply is short.", None),
        ("A or B", None),
        ("A is worse", None),
    ],
)
def test_a_preference_is_the_whole_reply(reply, letter):
    assert read_preference(reply) == letter
