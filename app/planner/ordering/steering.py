"""Runs under unlike conditions as hints: on richer builds, another node or driver, or from before an upgrade."""

from dataclasses import dataclass
from functools import cached_property

from app.model.evidence import Verdict
from app.planner.belief import Weights
from app.planner.bisection import Bisection, Window
from app.planner.evidence import LikeEvidence
from app.planner.reproduction import Reproduction, reproduce

_SHARE = 0.98  # of the weight, for the stretch that they point to


@dataclass(frozen=True)
class Steering:
    bisection: Bisection

    def weigh(self, weights: Weights) -> Weights:
        (good, bad), (low, high) = self.bisection.window, self.window
        inside = weights[low + 1 : high + 1].sum()
        outside = weights[good + 1 : low + 1].sum() + weights[high + 1 : bad + 1].sum()
        if not (inside and outside):
            return weights
        weights = weights.copy()
        weights[low + 1 : high + 1] *= max(_SHARE / (1 - _SHARE) * outside / inside, 1)
        return weights

    @cached_property
    def window(self) -> Window:
        """The bisection's own, narrowed by the hints that it has not proved wrong."""
        own = self.bisection.window
        hints = [hint for _, verdicts in self._verdicts if not self._mislead(verdicts) for hint in verdicts.items()]
        bad = min((p for p, verdict in hints if verdict == "bad" and own.holds(p)), default=own.bad)
        good = max((p for p, verdict in hints if verdict == "good" and own.good < p < bad), default=own.good)
        return Window(good, bad)

    @cached_property
    def free_hints(self) -> dict[int, str]:
        """Positions that another configuration has stored, with that configuration. One run must be telling."""
        bisection, evidence = self.bisection, self.bisection.evidence
        if bisection.is_flaky or evidence.snapshot.spec.metric:
            return {}
        others = {build.configuration for build in evidence.snapshot.builds} - {evidence.conditions.configuration}
        others -= {configuration for configuration, verdicts in self._verdicts if self._mislead(verdicts)}
        tried = {p for other in evidence.unlike for p in bisection.on_line(other.runs)} | bisection.unrunnable
        return {
            position: configuration
            for configuration in sorted(others)
            for position in bisection.on_line(evidence.builds_of(configuration).stored)
            if self.window.holds(position) and position not in tried
        }

    @cached_property
    def _verdicts(self) -> list[tuple[str, dict[int, Verdict]]]:
        return [(other.conditions.configuration, self._judge(other)) for other in self.bisection.evidence.unlike]

    def _judge(self, other: LikeEvidence) -> dict[int, Verdict]:
        found: object = self.bisection.reproduction
        if other.snapshot.spec.metric:  # numbers are held only against the threshold of their own node
            found = reproduce(other)
        if not isinstance(found, Reproduction):
            return {}
        return {p: found.criterion.tally(runs).verdict for p, runs in self.bisection.on_line(other.runs).items()}

    def _mislead(self, verdicts: dict[int, Verdict]) -> bool:
        good, bad = self.bisection.window
        return any(p >= bad if verdict == "good" else verdict == "bad" and p <= good for p, verdict in verdicts.items())
