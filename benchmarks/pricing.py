"""The CPU seconds of each build in a job, for one workspace and one ccache."""

import random
import re
from bisect import bisect, insort
from collections.abc import Set
from typing import NamedTuple

from app.model.targets import Commit, Tree
from app.planner.ordering.reverts import AGES, APPLIES
from tests.support.simulation import index_of


class Flags(NamedTuple):
    """CPU seconds, from `python -m benchmarks.compiles` and from real builds."""

    precompiled: bool
    miss: float
    tablegen_miss: float
    """For a file that TableGen uses, which Culprit optimises too."""
    hit: float
    step: float
    """To check out, link, and all else that each build does."""
    run: float
    """One run of a small reproducer. Assumed, but for the ratio between -O0 and -O3."""
    tables: tuple[float, ...]
    """To generate them all, in each fifth of the history."""
    tables_hit: float | None = None
    """To take them all from ccache, on the side that keeps them there."""
    configure: float = 0
    """From nothing, which Culprit does whenever a CMake file has changed."""
    headers: float = 0
    """To precompile them, and generate their inline functions."""
    restore: float = 0
    """To unpack a stored build's objects, and link them."""
    retries: bool = False
    """A failed build is tried again in an empty folder, up to the file that failed."""


BASELINE = Flags(
    precompiled=False, miss=3.83, tablegen_miss=3.48, hit=0.031, step=3, run=0.1, tables=(36, 153, 59, 40, 33)
)
CULPRIT = Flags(
    precompiled=True,
    miss=0.80,
    tablegen_miss=2.36,
    hit=0.045,
    step=11,
    run=1.4,
    tables=(59, 150, 59, 38, 36),
    tables_hit=2,
    configure=38,
    headers=31,
    restore=3,
    retries=True,
)

# Assumed, since the data holds no diffs. The rates at which a revert applies are the planner's own.
REVERT_COMPILES, REVERT_CURES_IF_GUILTY, REVERT_CURES_IF_INNOCENT = 39 / 40, 0.9, 0.002
CHECKOUT_SECONDS = 2
_CMAKE = re.compile(r"CMakeLists\.txt$|\.cmake$")
_TABLEGEN = re.compile(r"\.td$|TableGen/|^(lib|include/llvm)/(Support|ADT)/")


def reverting(index: int, base: int, culprit: int) -> str:
    luck = random.Random(index)  # the same on every base, so that trying again gains only what a lesser age gives
    if luck.random() >= APPLIES[bisect(AGES, base - index)]:
        return "conflicts"
    if luck.random() >= REVERT_COMPILES:
        return "unbuildable"
    return (
        "good" if luck.random() < (REVERT_CURES_IF_GUILTY if index == culprit else REVERT_CURES_IF_INNOCENT) else "bad"
    )


def _changes_tables(paths: set[str], reach) -> bool:
    return any(_TABLEGEN.search(path) and reach.of(path) for path in paths)


class Workspace:
    def __init__(self, history, backend: str, flags: Flags, broken: Set[int] = frozenset()) -> None:
        self._history, self._backend, self._flags, self._broken = history, backend, flags, broken
        self._compiled: list[int] = []
        self._at: int | None = None
        self._touched: set[str] = set()

    def move(self, index: int) -> float:
        """With ccache, a unit is compiled only if it differs from the nearest built commit on each side."""
        reach = self._history.reach(index, self._backend, self._flags.precompiled)
        place, missed, has_tables = bisect(self._compiled, index), reach.everything, False
        for neighbour in self._compiled[max(place - 1, 0) : place + 1]:
            paths = self._history.paths_between(neighbour, index)
            missed &= reach.union(paths)
            has_tables |= neighbour not in self._broken and not _changes_tables(paths, reach)
        insort(self._compiled, index)
        retry = self._flags.configure + self._tables(index) if self._flags.retries and index in self._broken else 0
        return self._build(index, reach, missed, set(), has_tables) + retry

    def build(self, target: Tree, culprit: int) -> float:
        if isinstance(target, Commit):
            return self.move(index_of(target))
        index, base = index_of(target), index_of(target.base)
        paths = self._history.paths_between(index - 1, index)
        if reverting(index, base, culprit) == "conflicts":
            return CHECKOUT_SECONDS
        reach = self._history.reach(base, self._backend, self._flags.precompiled)
        has_tables = base in self._compiled and not _changes_tables(paths, reach)
        return self._build(base, reach, reach.union(paths), paths, has_tables)

    def _tables(self, index: int) -> float:
        return self._flags.tables[index * len(self._flags.tables) // len(self._history.changes)]

    def _build(self, index: int, reach, missed: int, reverted: set[str], has_tables: bool) -> float:
        flags, fresh = self._flags, self._at is None
        paths = set() if fresh else self._history.paths_between(self._at, index) | self._touched | reverted
        self._at, self._touched = index, set(reverted)
        stale = reach.everything if fresh else reach.union(paths)
        missed &= stale
        seconds = flags.step + flags.hit * (stale & ~missed).bit_count()
        seconds += flags.miss * (missed & ~reach.optimized).bit_count()
        seconds += flags.tablegen_miss * (missed & reach.optimized).bit_count()
        if fresh or any(map(_CMAKE.search, paths)):
            seconds += flags.configure
        if fresh or _changes_tables(paths, reach):
            seconds += flags.tables_hit if has_tables and flags.tables_hit else self._tables(index)
        return seconds + flags.headers * missed.bit_count() / len(reach.units)


def git_bisect(good: int, bad: int, culprit: int, broken: Set[int] = frozenset()) -> list[int]:
    """The commits that it builds, after both ends."""
    probes, luck = [], random.Random(culprit)
    while bad - good > 1:
        probe = middle = (good + bad) // 2
        if middle in probes:  # it was skipped: git then draws another, more likely from near the middle
            others = sorted({*range(good + 1, bad)} - {*probes}, key=lambda index: abs(index - middle))
            probe = others[int(len(others) * luck.random() ** 1.5)]
        probes.append(probe)
        if probe not in broken:
            good, bad = (good, probe) if probe >= culprit else (probe, bad)
    return probes
