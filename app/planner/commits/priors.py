"""Where the change is likely to lie before any commit in the range is tested."""

from collections.abc import Sequence

import numpy as np

from app.model.run import Verdict
from app.planner.commits.belief import Weights

# The chance that nothing in the range is good. At 1%, the good end is built after six bad probes in a row.
_GOOD_END_FAILS = 0.01
_NEVER_GOOD = 0.1
_NEVER_GOOD_IN_ANY_RELEASE = 0.5
# Backports make a release differ from its branch point, so each side beyond the releases keeps this share.
_BEYOND_RELEASES = 0.03


def prior(length: int, releases: Sequence[tuple[int, Verdict]], good_is_given: bool) -> Weights:
    """`releases` holds each judged release's position, short of the last."""
    last_good = max((position for position, verdict in releases if verdict == "good"), default=None)
    start = 1 + (last_good or 0)
    end = 1 + min((p for p, verdict in releases if verdict == "bad" and p >= start), default=length - 1)
    weights = np.ones(length)
    nothing_good = _GOOD_END_FAILS
    if last_good is None and not good_is_given:
        # Each doubling of the distance is as likely as the last, which makes halving take growing steps.
        weights[start:end] = 1 / np.arange(end - start, 0, -1)
        all_bad = releases and all(verdict == "bad" for _, verdict in releases)
        nothing_good = _NEVER_GOOD_IN_ANY_RELEASE if all_bad else _NEVER_GOOD
    for part, share in (
        (slice(1, start), _BEYOND_RELEASES),
        (slice(start, end), 1),
        (slice(end, None), _BEYOND_RELEASES),
    ):
        weights[part] *= share / (weights[part].sum() or 1)
    weights[0] = nothing_good / (1 - nothing_good)
    return weights
