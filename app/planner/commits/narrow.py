"""The next move in a bisection: settle a doubt by more runs, narrow the window, confirm its edges, or stop."""

from typing import NamedTuple

from app.planner.commits.bisection import Bisection, Window
from app.planner.evidence import Probe
from app.planner.ordering.exploration import Exploration
from app.planner.ordering.guide import Guide

# Runs are cheap and builds are not: a doubt of 2% is worth more runs before the next build.
_SURE_TO_BUILD = 0.98
SURE_TO_NAME = 0.995
# While no run has contradicted another, one more run buys a factor of about ten.
_SURE_IF_STEADY = 0.9995
_MAX_RUNS_PER_COMMIT = 400  # (1 - 0.02) ** 400 < 0.001: enough for a failure in one run of fifty
_MAX_BATCH = 8
_RUNS_PER_EDGE = 2


class Contradiction(NamedTuple):
    position: int


def next_move(bisection: Bisection, guide: Guide) -> list[Probe] | Window | Contradiction:
    if bisection.confidence < _SURE_TO_BUILD:
        return _repeat(bisection, guide, _doubted_edge(bisection))
    if probes := Exploration(bisection, guide).probes():
        return probes
    if (position := _unconfirmed_edge(bisection)) is not None:
        return _repeat(bisection, guide, position)
    if bisection.confidence < (SURE_TO_NAME if bisection.is_flaky else _SURE_IF_STEADY):
        return _repeat(bisection, guide, _doubted_edge(bisection))
    return bisection.window


def _doubted_edge(bisection: Bisection) -> int:
    doubted, (good, bad), tallies = bisection.belief.doubted_edge(), bisection.window, bisection.tallies
    failures = sum(tally.bad for tally in tallies.values())
    # Once the good edge has passed often, the doubt that is left is whether the failure is steady at all.
    if doubted == good and not bisection.is_flaky and bad in tallies and tallies[good].good > failures:
        return bad
    return doubted


def _unconfirmed_edge(bisection: Bisection) -> int | None:
    """The window's edges, and those of an untestable stretch inside it, must each show their verdict twice."""
    (good, bad), tallies = bisection.window, bisection.tallies
    seen = {bad: tallies[bad].bad} if bad in tallies else {}
    seen |= {good: tallies[good].good} if good in tallies else {}
    seen |= {p: tallies[p].other for p in (good + 1, bad - 1) if p in tallies and bisection.window.holds(p)}
    return next((position for position, runs in seen.items() if runs < _RUNS_PER_EDGE), None)


def _repeat(bisection: Bisection, guide: Guide, position: int) -> list[Probe] | Contradiction:
    """Builds that may yet be needed go on meanwhile."""
    if (runs := bisection.tallies[position].runs) >= _MAX_RUNS_PER_COMMIT:
        return Contradiction(position)
    low, high, _ = bisection.belief.credible(SURE_TO_NAME)
    going = sorted(p for p in guide.in_flight - bisection.tallies.keys() - bisection.unrunnable if low < p < high)
    return [Probe(bisection.at(position), min(runs, _MAX_BATCH)), *(Probe(bisection.at(p)) for p in going)]
