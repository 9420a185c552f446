"""The package's one logger."""

import logging
from collections.abc import Mapping

# A child of the harness's logger, so that its handler and LMEVAL_LOG_LEVEL apply to us too.
log = logging.getLogger("lm_eval.longguide")


def tally(counts: Mapping[str, int]) -> str:
    """The counts above zero, in words: `3 cut off, 1 empty`."""
    return ", ".join(f"{n} {what.replace('_', ' ')}" for what, n in sorted(counts.items()) if n)
