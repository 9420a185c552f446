import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from lm_eval_longguide.metrics.paired import Estimate, mean_interval, paired_interval

SCORE = st.integers(0, 10_000).map(lambda n: n / 100)
PAIRS = st.lists(st.tuples(SCORE, SCORE), min_size=2, max_size=30)
QUICK = settings(derandomize=True, max_examples=50, deadline=None, database=None)
TRIALS = 2000


@pytest.mark.parametrize("rows", [2, 12, 200])
def test_agrees_with_scipys_paired_test(rows):
    scores, baseline = np.random.default_rng(rows).uniform(0, 100, (2, rows))
    expected = stats.ttest_rel(scores, baseline).confidence_interval()
    assert paired_interval(scores, baseline).bounds == pytest.approx(tuple(expected))


def test_equal_groups_agree_with_scipy_on_the_groups_means():
    values = np.random.default_rng(0).normal(size=(7, 5))
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    found = mean_interval(values.ravel(), np.repeat(range(7), 5))
    assert found.bounds == pytest.approx(tuple(expected))


def covers(estimate, truth):
    return abs(estimate.mean - truth) <= estimate.margin


def test_covers_95_percent_of_the_time_on_independent_rows():
    rng = np.random.default_rng(0)
    hits = 0
    for _ in range(TRIALS):
        difficulty = rng.normal(30, 10, 50)
        scores, baseline = difficulty + rng.gamma(2, 3, (2, 50))
        hits += covers(paired_interval((scores + 2).tolist(), baseline.tolist()), 2)
    assert hits / TRIALS == pytest.approx(0.95, abs=0.015)


def test_covers_95_percent_on_uneven_dialogues_only_when_told_of_them():
    rng = np.random.default_rng(0)
    groups = np.repeat(range(25), rng.integers(3, 16, 25))
    by_group = by_row = 0
    for _ in range(TRIALS):
        gains = (2 + rng.normal(0, 4, 25)[groups] + rng.normal(0, 6, len(groups))).tolist()
        by_group += covers(mean_interval(gains, groups.tolist()), 2)
        by_row += covers(mean_interval(gains), 2)
    assert by_group / TRIALS == pytest.approx(0.95, abs=0.015)
    assert by_row / TRIALS < 0.8


@QUICK
@given(PAIRS)
def test_swapping_the_arms_mirrors_the_interval(pairs):
    first, second = zip(*pairs, strict=True)
    there, back = paired_interval(first, second), paired_interval(second, first)
    assert (-there.mean, there.margin) == pytest.approx(tuple(back))


@QUICK
@given(PAIRS, st.integers(2, 4))
def test_copies_of_a_row_in_its_group_add_no_certainty(pairs, copies):
    first, second = zip(*pairs, strict=True)
    copied = paired_interval(first * copies, second * copies, list(range(len(pairs))) * copies)
    assert tuple(copied) == pytest.approx(tuple(paired_interval(first, second)), abs=1e-9)


def test_a_row_unscored_in_either_arm_is_left_out():
    assert paired_interval([5, None, 9, 7], [1, 2, None, 4]) == paired_interval([5, 7], [1, 4])
    assert paired_interval([None, 1], [1, None]) is None


def test_one_group_gives_no_interval():
    estimate = paired_interval([5, 7], [1, 2], ["a", "a"])
    assert estimate == Estimate(4.5, None)
    assert not estimate.excludes_zero
