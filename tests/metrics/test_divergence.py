import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import jensenshannon

from lm_eval_longguide.metrics.divergence import jensen_shannon, length_divergence

RATINGS = st.lists(st.integers(1, 5), min_size=1, max_size=40)
QUICK = settings(derandomize=True, max_examples=50, deadline=None, database=None)


@QUICK
@given(RATINGS, RATINGS)
def test_is_the_square_of_scipys_distance(first, second):
    counts = [np.bincount(ratings, minlength=6) for ratings in (first, second)]
    expected = jensenshannon(*counts, base=2) ** 2
    assert jensen_shannon(first, second) == pytest.approx(expected, abs=1e-9)


@QUICK
@given(st.lists(st.integers(0, 300), min_size=1, max_size=40))
def test_lengths_run_from_0_when_alike_to_1_when_all_out_of_range(lengths):
    assert length_divergence(lengths[::-1] * 2, lengths) == pytest.approx(0, abs=1e-9)
    assert length_divergence([max(lengths) + 1], lengths) == pytest.approx(1)
    assert length_divergence([min(lengths) - 1], lengths) == pytest.approx(1)


def test_chance_alone_leaves_lengths_close():
    first, second = np.random.default_rng(0).lognormal(4, 0.5, (2, 200)).round().tolist()
    assert length_divergence(first, second) < 0.03
    assert jensen_shannon(first, second) > 0.15
