"""All that decides the order of a bisection's probes, and nothing else. The belief never sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.criteria.criterion import Tally
from app.model.result import Suspect
from app.model.targets import Derived, Target, tree_of
from app.planner.commits.belief import Weights
from app.planner.commits.bisection import Bisection
from app.planner.ordering.costs import NextProbe, Prices, next_probe
from app.planner.ordering.hints import Hints
from app.planner.ordering.reverts import Reverts, TrialRevert

# A wrong suspect that holds this share costs less than one probe.
_SUSPECTS_SHARE = 0.45
_GAPS_TO_PRICE = 5


@dataclass(frozen=True)
class Guide:
    bisection: Bisection

    @cached_property
    def weights(self) -> Weights:
        """The prior, moved by hints, suspects and trial reverts."""
        bisection, line = self.bisection, self.bisection.line
        suspects = [line.changed_by(commit) for commit in bisection.evidence.ends.suspects if commit in line.position]
        weights = _hinted(bisection.prior, self._hints.likelihood, suspects)
        return self.reverts.weigh(weights) if self.reverts else weights

    @cached_property
    def prices(self) -> Prices:
        runs = self.bisection.evidence.runs_of(self.bisection.at(self.bisection.last))
        # Rounded, so that noise in the timing does not move the probes.
        run_seconds = round(min((run.seconds for run in runs), default=0), -1)
        return Prices(self._hints.masks if self._hints.units else None, self._hints.units, run_seconds)

    @cached_property
    def reverts(self) -> Reverts | None:
        if not self._hints.units or self.bisection.line.is_backwards or self._builds_left <= 0:
            return None
        bisection, evidence = self.bisection, self.bisection.evidence
        snapshot, builds = evidence.snapshot, evidence.builds
        failed = {*snapshot.facts.given_up, *builds.errors}
        tallies, unrun = {}, set()
        for target in {*failed, *builds.stored, *evidence.runs, *snapshot.in_flight}:
            if not (trial := self._trial_of(target)):
                continue
            if (runs := evidence.runs_of(target)) or target in failed:
                tallies[trial] = bisection.reproduction.criterion.tally(runs)
            else:
                unrun.add(trial)
        bad_end = bisection.measured.get(bisection.last, Tally())
        return Reverts(bad_end, tallies, unrun, snapshot.spec.stop_after == "suspect")

    @cached_property
    def suspect(self) -> Suspect | None:
        """While the window holds other commits too."""
        (good, bad), commits = self.bisection.window, self.bisection.line.commits
        cure = self.reverts.cure(good, bad) if self.reverts and bad - good > 1 else None
        return cure and Suspect(
            commit=commits[cure.position], base=commits[cure.base], merged=bool(self.bisection.outer)
        )

    def _trial_of(self, target: Target) -> TrialRevert | None:
        """Another job's trial counts only where this job has seen its base fail."""
        bisection = self.bisection
        if not (isinstance(target, Derived) and target.kind == "revert"):
            return None
        commits = target.commit, bisection.evidence.trees.commit_of(tree_of(target.base)) or ""
        position, base = (bisection.line.position.get(commit, -1) for commit in commits)
        counts = 0 < position < base <= bisection.last and bisection.measured.get(base, Tally()).verdict == "bad"
        return TrialRevert(position, base) if counts else None

    @cached_property
    def in_flight(self) -> set[int]:
        return set(self.bisection.on_line(dict.fromkeys(self.bisection.evidence.snapshot.in_flight)))

    @property
    def slots(self) -> int:
        return max(min(self.bisection.evidence.snapshot.slots, self._builds_left), 1)

    @cached_property
    def best_probe(self) -> NextProbe:
        """For a window with a position between its edges."""
        return next_probe(self.weights, self.prices, *self.bisection.window)

    def price_left(self, prices: Prices) -> float:
        """As if it were known already between which two stored commits the change lies, since those are free."""
        good, bad = window = self.bisection.window
        edges = [good, *sorted(filter(window.holds, self.bisection.stored)), bad]
        mass = np.add.reduceat(self.weights[good + 1 : bad + 1], np.subtract(edges[:-1], good))
        likeliest = np.argsort(-mass)[:_GAPS_TO_PRICE]
        gaps = [(edges[gap], edges[gap + 1]) for gap in likeliest]
        totals = [next_probe(self.weights, prices, low, high).total if high - low > 1 else 0 for low, high in gaps]
        return float(np.average(totals, weights=mass[likeliest]))

    @cached_property
    def _hints(self) -> Hints:
        return self.bisection.evidence.snapshot.hints or Hints()

    @property
    def _builds_left(self) -> int:
        snapshot = self.bisection.evidence.snapshot
        return snapshot.spec.budget.builds - snapshot.spent.builds


def _hinted(weights: Weights, likelihood: Weights, suspects: Sequence[int]) -> Weights:
    """Hints move weight between commits, make none zero, and leave alone the chance that nothing is good."""
    moved, commits = weights.copy(), weights[1:].sum()
    if len(likelihood) and commits:
        moved[1:] *= likelihood[1 : len(weights)]
        moved[1:] *= commits / moved[1:].sum()
    if named := [position for position in suspects if 0 < position < len(weights) and weights[position]]:
        moved[1:] *= 1 - _SUSPECTS_SHARE
        moved[named] += commits * _SUSPECTS_SHARE / len(named)
    return moved
