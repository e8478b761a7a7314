"""One belief over where the change lies, for clean, flaky and weighted searches alike.

Positions run from the good side to the bad. Hypothesis k says that k is the first bad position: runs before it fail
at some stray rate, and runs from it on at some failure rate. Both rates are unknown and summed out. Tested positions
cut the hypotheses into segments, and the evidence weighs all hypotheses of a segment alike.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from app.criteria.criterion import Tally

Weights = NDArray[np.float64]

_NEVER = 1e-12
# Most compiler failures show on every run; the others may have any rate.
_FAILURE_PRIOR = dict.fromkeys(np.linspace(0.025, 0.975, 20), 0.2 / 20) | {1 - _NEVER: 0.8}
# Now and then good commits show the failure too, though much more rarely than bad ones.
_STRAY_PRIOR = {_NEVER: 0.98, 0.01: 0.005, 0.03: 0.005, 0.1: 0.005, 0.2: 0.005}
_STRAY_RATES, _FAILURE_RATES, _RATES_PRIOR = np.array(
    [(q, p, wq * wp) for q, wq in _STRAY_PRIOR.items() for p, wp in _FAILURE_PRIOR.items() if q < p / 4]
).T


class Belief:
    def __init__(self, weights: Weights, tallies: Mapping[int, Tally]) -> None:
        """`weights[k]` is the prior of hypothesis k. The last position must be among the tallies."""
        self.tested = sorted(tallies)
        counts = np.array([(tallies[p].bad, tallies[p].good) for p in self.tested], dtype=float)
        before = np.cumsum(counts, axis=0) - counts
        by_rates = _log_likelihood(before, _STRAY_RATES) + _log_likelihood(counts.sum(axis=0) - before, _FAILURE_RATES)
        likelihood = np.logaddexp.reduce(by_rates + np.log(_RATES_PRIOR), axis=1)
        starts = [0] + [position + 1 for position in self.tested[:-1]]
        with np.errstate(divide="ignore"):
            score = likelihood + np.log(np.add.reduceat(weights, starts))
        self.probability: Weights = np.exp(score - np.logaddexp.reduce(score))
        self.best = int(np.argmax(self.probability))

    def edges(self, first: int, last: int) -> tuple[int, int]:
        """The tested positions around a run of segments; -1 where none lies before them."""
        return self.tested[first - 1] if first else -1, self.tested[last]

    def credible(self, confidence: float) -> tuple[int, int, float]:
        """The edges and the probability of the fewest neighbouring segments that reach the confidence."""
        first = last = self.best
        while (held := float(self.probability[first : last + 1].sum())) < confidence:
            if self.probability[:first].sum() > self.probability[last + 1 :].sum():
                first -= 1
            else:
                last += 1
        return *self.edges(first, last), held

    def doubted_edge(self) -> int:
        """The edge of the likeliest segment beyond which most of the remaining probability lies."""
        low, high = self.edges(self.best, self.best)
        return low if self.probability[: self.best].sum() > self.probability[self.best + 1 :].sum() else high


def _log_likelihood(counts: Weights, rates: Weights) -> Weights:
    """A row for each (failures, passes), and a column for each rate."""
    return np.outer(counts[:, 0], np.log(rates)) + np.outer(counts[:, 1], np.log1p(-rates))
