"""Trial reverts as a move: taking a suspect out of a built bad commit costs seconds, where a probe may cost an hour.

What a revert shows changes only the weights. No commit is named before it and its parent are built and run.
"""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from app.criteria.criterion import Tally
from app.planner.commits.belief import Weights
from app.planner.ordering.costs import BUILD_SECONDS, NextProbe, Prices

# How often a revert applied to LLVM, by the number of commits since: 21 of 24, 20 of 30, and 4 of 20.
AGES, APPLIES = (100, 1000), (21 / 24, 20 / 30, 4 / 20)
_CURES_IF_GUILTY = 0.9
_CURES_IF_INNOCENT = 0.001
# Each trial is a step that the user sees and a build in the store, so they are kept for real suspects.
MOST_TRIALS = 40
_LEAST_CHANCE = 0.005


class TrialRevert(NamedTuple):
    """Test the commit at `base` without the one at `position`."""

    position: int
    base: int


@dataclass(frozen=True)
class Reverts:
    bad_end: Tally
    tallies: Mapping[TrialRevert, Tally]
    """One that did not apply or build has an empty tally."""
    unrun: Set[TrialRevert]
    """Those that are being built, or have yet to be run."""
    cure_ends_the_job: bool

    @property
    def _pass_rate(self) -> float:
        return (self.bad_end.good + 1) / (self.bad_end.bad + self.bad_end.good + 2)

    @property
    def runs(self) -> int:
        """Enough that a bad commit would hardly pass them all."""
        return math.ceil(math.log(_CURES_IF_INNOCENT) / math.log(self._pass_rate))

    @property
    def unfinished(self) -> Set[TrialRevert]:
        passing = (revert for revert, tally in self.tallies.items() if tally.verdict == "good")
        return self.unrun | {revert for revert in passing if self.runs_left(revert) > 0}

    def runs_left(self, revert: TrialRevert) -> int:
        """Most trials fail at once, so one run comes before the others."""
        return self.runs - self.tallies[revert].runs if revert in self.tallies else 1

    def weigh(self, weights: Weights) -> Weights:
        weights = weights.copy()
        for revert, tally in self.tallies.items():
            if tally.verdict == "bad":
                weights[revert.position] *= 1 - _CURES_IF_GUILTY
            elif tally.verdict == "good":
                weights[revert.position] *= _CURES_IF_GUILTY / (_CURES_IF_INNOCENT + self._pass_rate**tally.good)
        return weights

    def cure(self, low: int, high: int) -> TrialRevert | None:
        """Of a commit after `low`, up to `high`."""
        cures = (revert for revert, tally in self.tallies.items() if tally.good >= self.runs and not tally.bad)
        return min((revert for revert in cures if low < revert.position <= high), default=None)

    def worth_trying(
        self, weights: Weights, prices: Prices, low: int, high: int, probe: NextProbe
    ) -> TrialRevert | None:
        """The one that is expected to save the most for its price, if any saves more than it costs.

        The base is the window's bad edge: the fewer commits lie in between, the likelier a revert applies.
        """
        if going := [revert for revert in self.unfinished if low < revert.position < high <= revert.base]:
            return min(going)
        tried = {revert: tally for revert, tally in self.tallies.items() if low < revert.position < high}
        if len(self.tallies) >= MOST_TRIALS or any(tally.verdict == "good" for tally in tried.values()):
            return None
        # Indexed like the probes: reverting the bad edge itself would only be probing its parent.
        chances = weights[low + 1 : high] / weights[low + 1 : high + 1].sum()
        applies = np.take(APPLIES, np.searchsorted(AGES, np.arange(high - low - 1, 0, -1), side="right"))
        # After a cure, the suspect and its parent are left to build. Waiting costs a probe, and spares half the trials.
        left = np.zeros(high - low - 1) if self.cure_ends_the_job else prices.probes(low, high) + prices.fixed
        saved = np.minimum(probe.total - left, 2 * probe.price)
        running = prices.run_seconds * (1 + self._pass_rate * (self.runs - 1))
        building = BUILD_SECONDS + prices.compiling(prices.window(low, high)[:-1]) + running
        gain = np.where(applies * chances >= _LEAST_CHANCE, applies * chances * _CURES_IF_GUILTY * saved, 0)
        worth = gain / (applies * building + BUILD_SECONDS / 4)
        for revert, tally in tried.items():
            if tally.runs or revert.base - revert.position < 2 * (high - revert.position):
                worth[revert.position - low - 1] = 0
        if low < 0:
            worth[0] = 0
        return TrialRevert(low + 1 + int(worth.argmax()), high) if worth.max() > 1 else None
