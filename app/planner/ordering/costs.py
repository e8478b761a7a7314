"""Where to build next, so that the rest of the search is expected to cost the least.

With ccache a file is compiled only if it differs from the nearest built commit on both sides. A probe's price thus
depends on the edges of its window alone, and the cheapest search is an optimal binary search tree. That is solved
over a few dozen cuts of the window, with an estimate for the stretches between them.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.planner.belief import Weights
from app.planner.ordering.hints import Masks, share

# Prices are nominal seconds, as measured on llc at -O0. Only their ratio steers the search.
UNIT_SECONDS = 2.0
BUILD_SECONDS = 10.0  # to check out, configure, link and store
# Going to another commit also runs TableGen, and fetches from ccache what need not be compiled.
_MOVE_SHARE = 0.05

_EVEN_CUTS = 12
_WIDE_CUTS = 6
_WIDE_SHARE = 0.1
_HEAVY_SHARE = 0.04
# A probe may move by this share of the weight to reach a commit that other jobs would choose too.
_LEEWAY = 0.06


class Choice(NamedTuple):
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


class _Stretches(NamedTuple):
    """The window, cut into a few dozen parts. Each array has a row for each."""

    starts: NDArray[np.intp]
    mass: Weights
    """The chance that the change lies in it."""
    changed: Masks
    """The units that its commits change."""
    price: Weights
    """Of the search inside it, times its mass."""


def cheapest(weights: Weights, prices: Prices, low: int, high: int) -> Choice:
    """For a window with at least one position between its edges."""
    chances = weights[low + 1 : high + 1] / weights[low + 1 : high + 1].sum()
    stretches = _stretches(chances, prices.window(low, high), prices)
    first_probes, totals = _price_each_first_cut(stretches, prices)
    imbalance = np.abs(np.cumsum(stretches.mass)[:-1] - 0.5)  # only breaks ties
    best = int(np.argmin(totals * (1 + 1e-6 * imbalance)))
    return Choice(low + int(stretches.starts[best + 1]), float(first_probes[best]), float(totals.min()))


def _stretches(chances: Weights, masks: Masks, prices: Prices) -> _Stretches:
    """Within a stretch, each bit of information takes a probe. Only files that change more than once are compiled."""
    shares = share(masks)
    starts = _cuts(chances, shares)
    mass, changed = np.add.reduceat(chances, starts), np.bitwise_or.reduceat(masks, starts)
    entropy = np.log2(mass) - np.add.reduceat(chances * np.log2(chances), starts) / mass
    probes = np.where(np.diff(starts, append=len(chances)) > 1, np.maximum(entropy, 1), 0)
    changes_per_file = np.maximum(np.add.reduceat(shares, starts) / np.maximum(share(changed), 1e-9), 1)
    compiles = prices.compiling(changed) * np.minimum(probes, np.log2(changes_per_file))
    return _Stretches(starts, mass, changed, mass * (probes * prices.fixed + compiles))


def _price_each_first_cut(stretches: _Stretches, prices: Prices) -> tuple[Weights, Weights]:
    """For each cut between two stretches: the price of probing it first, and that of the whole search then.

    A span is some neighbouring stretches. Its best search is the cheapest, over its cuts, of a probe there and the
    best searches of the two shorter spans. All spans of one length are solved at once. Each table is indexed by the
    stretch at which a span starts (or ends), and by how many more it has.
    """
    count = len(stretches.starts)
    order = np.arange(count)
    changed_from = np.bitwise_or.accumulate(stretches.changed[np.minimum(order[:, None] + order, count - 1)], axis=1)
    changed_up_to = np.bitwise_or.accumulate(stretches.changed[np.maximum(order[:, None] - order, 0)], axis=1)
    best_from, best_up_to = np.zeros((2, count, count))
    best_from[:, 0] = best_up_to[:, 0] = stretches.price
    mass_before = np.append(0, np.cumsum(stretches.mass))
    for more in range(1, count):
        left, right = np.s_[: count - more, :more], np.s_[more:, more - 1 :: -1]
        probe = prices.of(changed_from[left] & changed_up_to[right])  # it compiles what differs from both edges
        mass = mass_before[more + 1 :] - mass_before[: count - more]
        totals = mass[:, None] * probe + best_from[left] + best_up_to[right]
        best_from[: count - more, more] = best_up_to[more:, more] = totals.min(axis=1)
    return probe[0], totals[0]


def shared(choice: Choice, weights: Weights, prices: Prices, low: int, high: int, commits: Sequence[str]) -> int:
    """Of the probes that are about as good, the one with the lowest hash. Jobs on similar ranges then agree."""
    before = np.cumsum(weights[low + 1 : high]) / weights[low + 1 : high + 1].sum()
    chosen = before[choice.position - low - 1]
    near = np.abs(before - chosen) <= _LEEWAY * 2 * min(chosen, 1 - chosen)
    # In a short window, or beside a likely commit, the exact place decides how many probes follow.
    if near.sum() < _EVEN_CUTS or np.diff(before, prepend=0, append=1).max() > 2 * _LEEWAY:
        return choice.position
    positions = low + 1 + np.flatnonzero(near & (prices.probes(low, high) <= choice.price * 1.02))
    return int(min(positions.tolist(), key=commits.__getitem__))


def _cuts(chances: Weights, shares: Weights) -> NDArray[np.intp]:
    """Where stretches start: at even steps of weight, and on both sides of the likeliest and the widest commits."""
    if len(chances) <= 2 * _EVEN_CUTS:
        return np.arange(len(chances))
    even = np.searchsorted(np.cumsum(chances) - chances / 2, np.arange(_EVEN_CUTS) / _EVEN_CUTS)
    wide = np.flatnonzero(shares > _WIDE_SHARE)
    if len(wide) > 4 * _WIDE_CUTS:  # every probe compiles nearly everything, except beside an edge
        wide = wide[[0, -1]]
    alone = np.append(wide[np.argsort(-shares[wide])[:_WIDE_CUTS]], np.flatnonzero(chances > _HEAVY_SHARE))
    cuts = np.unique(np.concatenate([even, alone, alone + 1, [len(chances) // 2]]))
    return cuts[cuts < len(chances)]
