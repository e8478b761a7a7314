"""The last checks on a good and a bad neighbour, before one of them is named."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from statistics import median
from typing import Self

from app.model.result import RevertOutcome
from app.model.run import Run, Verdict
from app.model.targets import Derived, Tree
from app.planner.commits.bisection import Bisection
from app.planner.evidence import Probe
from app.planner.findings import Alternated, Obstacle, Withheld

# A number or a time that creeps across the line has no one culprit. Its step must be this share of the whole.
_MIN_STEP = 1 / 3
_LEAST_LIMIT = 0.5  # seconds; below it, starting the sandbox is all that is measured
_ROUNDS = 3
_MOST_ROUNDS = 30  # for a time-out that shows only now and then
_FAILURES_IN_ALTERNATION = 2
_FEWEST_RUNS = 2


@dataclass(frozen=True)
class Pair:
    bisection: Bisection
    good: Tree
    bad: Tree
    commit: str
    """By which they differ."""

    @classmethod
    def of(cls, bisection: Bisection) -> Self:
        window = bisection.window
        (commit,) = bisection.candidates(window)
        return cls(bisection, bisection.at(window.good), bisection.at(window.bad), commit)

    def doubt(self) -> Withheld | Probe | None:
        """A reason to withhold blame, or a run that is needed to tell."""
        evidence = self.bisection.evidence
        toolchains = {seen.target: (seen.provenance.toolchain, seen.provenance.tests) for seen in evidence.observations}
        if self.good in toolchains and toolchains[self.good] == toolchains.get(self.bad):
            return Withheld("identical")
        return (self._doubt_in_alternation() or self._doubt_of_slow_builds()) if self._depends_on_speed else None

    @property
    def alternated(self) -> Alternated | None:
        node = self.bisection.evidence.conditions.node
        return Alternated(node, len(self._rounds)) if node and self._depends_on_speed else None

    @cached_property
    def _depends_on_speed(self) -> bool:
        evidence = self.bisection.evidence
        if {*self.bisection.window} & self.bisection.overrules.keys():
            return False
        runs = [*evidence.runs_of(self.good), *evidence.runs_of(self.bad)]
        return bool(evidence.snapshot.spec.metric) or any(run.outcome.ran_out_of_time for run in runs)

    @cached_property
    def _rounds(self) -> list[tuple[Run, Run]]:
        """Each run of the good commit that one of the bad commit followed at once."""
        neighbours = pairwise(self.bisection.evidence.observations)
        return [(one.run, then.run) for one, then in neighbours if (one.target, then.target) == (self.good, self.bad)]

    def _doubt_in_alternation(self) -> Withheld | Probe | None:
        """Even one node's speed drifts, so the pair must differ in runs that follow each other."""
        evidence, criterion = self.bisection.evidence, self.bisection.reproduction.criterion
        verdicts = [(criterion.judge(good).verdict, criterion.judge(bad).verdict) for good, bad in self._rounds]
        if len(verdicts) < _ROUNDS or verdicts.count(("good", "bad")) < _FAILURES_IN_ALTERNATION:
            if len(verdicts) >= _MOST_ROUNDS:
                return Withheld("not_in_alternation")
            return Probe(self.bad if evidence.observations[-1].target == self.good else self.good)
        good_runs, bad_runs = zip(*self._rounds, strict=True)
        if evidence.snapshot.spec.metric:
            return Withheld("creeps") if criterion.share_of_change(good_runs, bad_runs) < _MIN_STEP else None
        limit = min((run.outcome.seconds for run in bad_runs if run.outcome.ran_out_of_time), default=0)
        nearly = limit >= _LEAST_LIMIT and median(run.outcome.seconds for run in good_runs) > limit * (1 - _MIN_STEP)
        return Withheld("nearly_times_out") if nearly else None

    def _doubt_of_slow_builds(self) -> Withheld | Probe | None:
        """In builds that are slower than the job's own, a hang must outlast a limit that is as much longer."""
        evidence = self.bisection.evidence
        waits = [run.outcome.seconds for run in evidence.runs_of(self.bad) if run.outcome.timed_out]
        if evidence.slowdown == 1 or max(waits, default=0) >= evidence.snapshot.spec.timeout * evidence.slowdown:
            return None
        # A limit in the job's own script cannot be made longer.
        return Probe(self.bad, patience=evidence.slowdown) if waits else Withheld("nearly_times_out")

    def verdict_on(self, tree: Tree) -> Verdict | Obstacle | Probe:
        """On a tree beside the line, from as many runs as it took to believe that the good one is good."""
        evidence = self.bisection.evidence
        if obstacle := evidence.obstacle_to_tree(tree):
            return obstacle
        if not (runs := evidence.runs_of(tree)):
            return Probe(tree, max(len(evidence.runs_of(self.good)), _FEWEST_RUNS))
        tally = self.bisection.reproduction.criterion.tally(runs)
        return Obstacle("other", tally.reason) if tally.verdict == "other" else tally.verdict

    def trial_revert(self) -> RevertOutcome | Probe | None:
        """What taking the culprit out of the bad end does."""
        whole, evidence = self.bisection.levels[0], self.bisection.evidence
        snapshot, bad_end = evidence.snapshot, whole.at(whole.last)
        if whole.line.is_backwards:
            return None
        if self.commit == whole.reproduction.commit:
            return "cures"  # the bad end without its last commit is the parent
        match verdict := self.verdict_on(revert := Derived("revert", self.commit, bad_end.key)):
            case Obstacle(kind):
                return "conflicts" if kind == "conflict" else "untestable"
            case Probe():
                # A job that stored builds have answered has no workspace, so this would be a whole build.
                is_cold = evidence.conditions.configuration != snapshot.configuration or not snapshot.spent.builds
                is_too_dear = evidence.over_budget(verdict) or (is_cold and evidence.needs_build(verdict))
                return None if is_too_dear or revert in snapshot.facts.given_up else verdict
        return "cures" if verdict == "good" else "does_not_cure"
