"""How far the answers' values of a property lie from the references' (paper, section 4.1)."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr

LENGTH_CLASSES = 5
"""As many as a judged property has, so that both kinds weigh alike in an average."""


def jensen_shannon(first: Sequence[float], second: Sequence[float]) -> float:
    """The divergence, in bits, of two samples of classes: 0 if alike, 1 if they share none."""
    tallies = Counter(first), Counter(second)
    classes = sorted(tallies[0] | tallies[1])
    shares = np.array([[tally[name] / tally.total() for name in classes] for tally in tallies])
    bits = rel_entr(shares, shares.mean(axis=0)).sum() / (2 * np.log(2))
    return float(np.clip(bits, 0, 1))


def length_divergence(answers: Sequence[float], references: Sequence[float]) -> float:
    """Over the references' quintiles, with one class below them all and one above.

    Taken one count at a time, two samples of the same 200 lengths would seem far apart.
    """
    quantiles = np.linspace(0, 1, LENGTH_CLASSES + 1)[1:]
    upper_ends = np.unique(np.quantile(references, quantiles, method="inverted_cdf"))

    def classes(lengths: Sequence[float]) -> list[float]:
        too_short = np.less(lengths, min(references))
        return list(np.where(too_short, -1, np.searchsorted(upper_ends, lengths)).tolist())

    return jensen_shannon(classes(answers), classes(references))
