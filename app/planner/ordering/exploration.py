"""Which untested positions of the window to probe next."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from app.model.targets import Derived
from app.planner.commits.bisection import Bisection
from app.planner.evidence import Probe
from app.planner.ordering.costs import halving, next_probe, shared
from app.planner.ordering.guide import Guide

# Inside an untestable stretch, look for testable islands down to this share of its length.
_ISLAND_SHARE = 1 / 8
_FAR_APART = 3  # both ends of a stretch, and its middle
_LEAST_SPLIT = 0.01
_LEAST_NEED = 0.2  # a free node builds no commit that is less likely to be needed


@dataclass(frozen=True)
class Exploration:
    bisection: Bisection
    guide: Guide

    def probes(self) -> list[Probe]:
        """Empty once the window cannot be narrowed."""
        window = self.bisection.window
        untestable = self.bisection.untestable_in(window)
        going = sorted(filter(window.holds, self.guide.in_flight - {*untestable}))
        if untestable:
            return self._at(self._around(untestable, going))
        if window.bad - window.good == 1:
            return []
        going = [position for position in going if self._still_splits(position)]
        return self._without_building(going) or self._new_builds(going)

    def _at(self, positions: Sequence[int]) -> list[Probe]:
        return [Probe(self.bisection.at(position)) for position in positions]

    def _weight(self, low: int, high: int) -> float:
        return float(self.guide.weights[low + 1 : high + 1].sum())

    def _still_splits(self, position: int) -> bool:
        """A probe that evidence has left with next to no weight on one side gives way."""
        good, bad = self.bisection.window
        return min(self._weight(good, position), self._weight(position, bad)) >= _LEAST_SPLIT * self._weight(good, bad)

    def _without_building(self, going: Sequence[int]) -> list[Probe]:
        """Stored builds are free, and may spare any new one."""
        window, stored = self.bisection.window, self.bisection.stored
        if not any(map(window.holds, stored)):
            return []
        return self._at([*dict.fromkeys([halving(self.guide.weights, *window, stored), *going])])

    def _new_builds(self, going: Sequence[int]) -> list[Probe]:
        """Those under way, a trial revert if one pays, and more until the job's nodes are busy."""
        probes = self._at(going) + self._trial_revert(node_is_free=len(going) < self.guide.slots)
        while len(probes) < self.guide.slots and (position := self._likeliest_to_be_needed(going)) is not None:
            going = sorted([*going, position])
            probes += self._at([position])
        return probes

    def _trial_revert(self, *, node_is_free: bool) -> list[Probe]:
        guide, (good, bad), commits = self.guide, self.bisection.window, self.bisection.line.commits
        if not guide.reverts or bad in self.bisection.overrules or not (node_is_free or guide.reverts.unfinished):
            return []
        trial = guide.reverts.worth_trying(guide.weights, guide.prices, good, bad, guide.best_probe)
        if not trial:
            return []
        revert = Derived("revert", commits[trial.position], self.bisection.at(trial.base).key)
        return [Probe(revert, guide.reverts.runs_left(trial))]

    def _likeliest_to_be_needed(self, going: Sequence[int]) -> int | None:
        """After the probes that are under way."""
        (good, bad), guide = self.bisection.window, self.guide
        gaps = [(low, high) for low, high in pairwise([good, *going, bad]) if high - low > 1]
        mass, low, high = max(((self._weight(*gap), *gap) for gap in gaps), default=(0, 0, 0))
        if mass < _LEAST_NEED * self._weight(good, bad):
            return None
        choice = next_probe(guide.weights, guide.prices, low, high) if going else guide.best_probe
        return shared(choice, guide.weights, guide.prices, low, high, self.bisection.line.commits)

    def _around(self, untestable: Sequence[int], going: Sequence[int]) -> list[int]:
        """Untestable positions cut the window into gaps. Hints say nothing of where such a stretch ends."""
        (good, bad), prior = self.bisection.window, self.bisection.prior
        if good < 0 and untestable[0] > 0:
            return [0]  # if the input is too new for the whole far side, this shows it at once
        gaps = list(pairwise([good, *untestable, bad]))
        outer = [(low, high) for low, high in (gaps[0], gaps[-1]) if high - low > 1]
        if not outer:
            return self._island(gaps)
        outer.sort(key=lambda gap: -float(prior[gap[0] + 1 : gap[1] + 1].sum()))
        going = [p for p in going if not untestable[0] < p < untestable[-1]]
        idle = [(low, high) for low, high in outer if not any(low < p < high for p in going)]
        room = max(self.guide.slots - len(going), 0)
        return [*going, *(halving(prior, *gap, self.bisection.stored) for gap in idle[:room])]

    def _island(self, gaps: Sequence[tuple[int, int]]) -> list[int]:
        good, bad = window = self.bisection.window
        low, high = max(gaps, key=lambda gap: gap[1] - gap[0])
        errors = self.bisection.on_line(self.bisection.evidence.builds.errors)
        causes = [errors[p].signature if p in errors else None for p in self.bisection.untestable_in(window)]
        one_error_to_the_far_end = good < 0 and len(causes) >= _FAR_APART and causes[0] and len({*causes}) == 1
        wide = high - low - 1 > (bad - good) * _ISLAND_SHARE
        return [(low + high) // 2] if wide and not one_error_to_the_far_end else []
