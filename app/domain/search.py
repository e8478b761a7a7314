"""The next move in a range: repeat a doubtful run, test a new position, or stop."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from app.domain.belief import Belief, Weights
from app.domain.verdicts import Tally

# Runs are cheap and builds are not: a doubt of 2% is worth more runs before the next build.
_SURE_TO_BUILD = 0.98
SURE_TO_NAME = 0.995
# While no run has contradicted another, one more run buys a factor of about ten.
_SURE_IF_STEADY = 0.9995
_MAX_RUNS_PER_COMMIT = 400  # (1 - 0.02) ** 400 < 0.001: enough for a failure in one run of fifty
_MAX_BATCH = 8
# Inside an untestable stretch, look for testable islands down to this share of its length.
_ISLAND_SHARE = 1 / 8


class Test(NamedTuple):
    position: int
    runs: int = 1


class Found(NamedTuple):
    """The change lies after `good` (-1 if nothing good was found), up to `bad`."""

    good: int
    bad: int
    confidence: float


class Contradiction(NamedTuple):
    position: int


@dataclass(frozen=True)
class Search:
    weights: Weights
    """The prior that each position is the first bad one. Position 0 stands for "nothing in the range is good"."""
    tallies: Mapping[int, Tally]
    unbuildable: Set[int] = frozenset()
    overruled: Set[int] = frozenset()
    """Positions whose verdict the weights already hold as certain."""
    stored: Set[int] = frozenset()
    """Positions that cost no build."""

    @cached_property
    def belief(self) -> Belief:
        judged = {position: tally for position, tally in self.tallies.items() if tally.verdict != "other"}
        return Belief(self.weights, judged | dict.fromkeys(self.overruled, Tally()))

    def narrowed(self) -> Found:
        return Found(*self.belief.credible(SURE_TO_NAME))

    def next_move(self) -> Test | Found | Contradiction:
        good, bad = self.belief.edges(self.belief.best, self.belief.best)
        confidence = float(self.belief.probability[self.belief.best])
        if confidence < _SURE_TO_BUILD:
            return self._repeat(self.belief.doubted_edge())
        if (position := self._untested(good, bad)) is not None:
            return Test(position)
        for position, verdict in ((bad, "bad"), (good, "good"), (good + 1, "other"), (bad - 1, "other")):
            if self._unconfirmed(position, verdict, inside=good < position < bad):
                return self._repeat(position)
        flaky = any(tally.bad and tally.good for tally in self.tallies.values())
        if confidence < (SURE_TO_NAME if flaky else _SURE_IF_STEADY):
            return self._repeat(self.belief.doubted_edge())
        return Found(good, bad, confidence)

    def _unconfirmed(self, position: int, verdict: str, inside: bool) -> bool:
        if position not in self.tallies or position in self.overruled or inside != (verdict == "other"):
            return False
        return int(getattr(self.tallies[position], verdict)) < 2

    def _repeat(self, position: int) -> Test | Contradiction:
        runs = self.tallies[position].runs
        return Test(position, min(runs, _MAX_BATCH)) if runs < _MAX_RUNS_PER_COMMIT else Contradiction(position)

    def _untested(self, good: int, bad: int) -> int | None:
        """Where to build next between two verdicts. Untestable positions cut that stretch into gaps."""
        untestable = sorted(p for p in {*self.unbuildable, *self.tallies} if good < p < bad)
        if good < 0 and untestable and untestable[0] > 0:
            return 0  # if the input is too new for the whole far side, this shows it at once
        gaps = list(pairwise([good, *untestable, bad]))
        if outer := [(low, high) for low, high in (gaps[0], gaps[-1]) if high - low > 1]:
            return self._split(*max(outer, key=lambda gap: float(self.weights[gap[0] + 1 : gap[1] + 1].sum())))
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        return (low + high) // 2 if high - low - 1 > (bad - good) * _ISLAND_SHARE else None

    def _split(self, low: int, high: int) -> int:
        """The position between the two that best halves their weight. Stored builds come first, since they are free."""
        weights = self.weights[low + 1 : high + 1]
        imbalance = np.abs(np.cumsum(weights[:-1]) / weights.sum() - 0.5)
        free = [position for position in self.stored if low < position < high]
        if free:
            return min(free, key=lambda position: (float(imbalance[position - low - 1]), position))
        return low + 1 + int(np.argmin(imbalance))
