"""Where to build next, and what that and the rest of the search are expected to cost.

With ccache a file is compiled only if it differs from the nearest built commit on both sides, so a probe's price
depends on the edges of its window alone.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.planner.commits.belief import Weights
from app.planner.ordering.hints import Masks, share

# Prices are nominal seconds, as measured on llc at -O0. Only their ratio steers the search.
UNIT_SECONDS = 2.0
BUILD_SECONDS = 10.0  # to check out, configure, link and store
# Going to another commit also runs TableGen, and fetches from ccache what need not be compiled.
_MOVE_SHARE = 0.05

# A probe may move by this share of the weight to reach a commit that other jobs would choose too.
_LEEWAY = 0.06
_FEWEST_TO_SHARE = 12


class NextProbe(NamedTuple):
    position: int
    price: float
    total: float
    """The expected price of the whole search in the window."""


@dataclass(frozen=True)
class Prices:
    masks: Masks | None = None
    """Without them, all builds are priced alike."""
    units: int = 0
    run_seconds: float = 0

    @property
    def fixed(self) -> float:
        return BUILD_SECONDS + self.run_seconds + _MOVE_SHARE * self.units * UNIT_SECONDS

    def compiling(self, masks: NDArray[Any]) -> Weights:
        return self.units * UNIT_SECONDS * share(masks)

    def of(self, masks: NDArray[Any]) -> Weights:
        return self.fixed + self.compiling(masks)

    def window(self, low: int, high: int) -> Masks:
        return np.zeros((high - low, 2), np.uint64) if self.masks is None else self.masks[low + 1 : high + 1]

    def probes(self, low: int, high: int) -> Weights:
        """For each position between the two, once they are built."""
        masks = self.window(low, high)
        return self.of(np.bitwise_or.accumulate(masks[:-1]) & np.bitwise_or.accumulate(masks[:0:-1])[::-1])


def next_probe(weights: Weights, prices: Prices, low: int, high: int) -> NextProbe:
    """For a window with at least one position between its edges."""
    position, masks = halving(weights, low, high), prices.window(low, high)
    chances = weights[low + 1 : high + 1] / weights[low + 1 : high + 1].sum()
    # Each bit of information takes a probe, and only files that change more than once are compiled.
    probes = max(-float(chances @ np.log2(np.maximum(chances, 1e-300))), 1)
    changed = np.bitwise_or.reduce(masks)
    changes_per_file = max(float(share(masks).sum()) / max(float(share(changed)), 1e-9), 1)
    total = probes * prices.fixed + float(prices.compiling(changed)) * min(probes, math.log2(changes_per_file))
    return NextProbe(position, float(prices.probes(low, high)[position - low - 1]), total)


def halving(weights: Weights, low: int, high: int, free: Collection[int] = ()) -> int:
    """The position between the two that best halves their weight; a free one, if there is any."""
    imbalance = np.abs(np.cumsum(weights[low + 1 : high]) / weights[low + 1 : high + 1].sum() - 0.5)
    if among := [position for position in free if low < position < high]:
        return min(among, key=lambda position: (float(imbalance[position - low - 1]), position))
    return low + 1 + int(np.argmin(imbalance))


def shared(choice: NextProbe, weights: Weights, prices: Prices, low: int, high: int, commits: Sequence[str]) -> int:
    """Of the probes that are about as good, the one with the lowest hash. Jobs on similar ranges then agree."""
    before = np.cumsum(weights[low + 1 : high]) / weights[low + 1 : high + 1].sum()
    chosen = before[choice.position - low - 1]
    near = np.abs(before - chosen) <= _LEEWAY * 2 * min(chosen, 1 - chosen)
    # In a short window, or beside a likely commit, the exact place decides how many probes follow.
    if near.sum() < _FEWEST_TO_SHARE or np.diff(before, prepend=0, append=1).max() > 2 * _LEEWAY:
        return choice.position
    positions = low + 1 + np.flatnonzero(near & (prices.probes(low, high) <= choice.price * 1.02))
    return int(min(positions.tolist(), key=commits.__getitem__))
