"""Drives the production planner over a history, with no git and no builds."""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple
from unittest.mock import patch

from app.criteria.criterion import Criterion, Judgement
from app.model.builds.attempts import BuildAttempt
from app.model.builds.errors import BuildError
from app.model.builds.needs import Needs
from app.model.builds.recipe import BuildTools, Recipe
from app.model.evidence import Observation, Provenance
from app.model.history import CommitInfo, End, Ends, Line
from app.model.nodes import NodeInfo
from app.model.result import Conclusion, Cost, Problem, Progress, ReleaseVerdict
from app.model.run import Run, Step
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.targets import Commit, Derived, Target, Tree
from app.planner.findings import Choice, Finding, Mistake
from app.planner.ordering.hints import Hints
from app.planner.planner import plan
from app.planner.snapshot import Facts, Snapshot
from app.planner.tasks import BuildTarget, DescribeCommits, GivenUp, ListCommits, RunTarget, Task, takers
from app.report.conclusions import conclusion_of
from app.report.problems import problem_of
from app.report.trial import trial_of

OUTCOMES = {
    "good": Run(steps=(Step(name="command", exit_code=0),)),
    "bad": Run(steps=(Step(name="command", exit_code=134, output="llc: DAG.cpp:9: Assertion `Legal' failed."),)),
    "other": Run(steps=(Step(name="command", exit_code=134, output="LLVM ERROR: Cannot select: t1"),)),
}
BOTH_ENDS = JobSpec(command="llc", good="oldest", bad="newest", explain=False)
TOOLS = BuildTools(host="simulated", version="1")
NEEDS = Needs(tools=("llc",), backends=("X86",), assertions=True, optimize=False)
RECIPE = Recipe(name="llvm", needs=NEEDS, build_tools=TOOLS)
OWN = RECIPE.key
COMPILE_ERROR = BuildError.read("lib/DAG.cpp:9:1: error: expected ';'")


@lru_cache(maxsize=1 << 17)
def commit_at(index: int) -> str:
    return f"{hashlib.sha256(str(index).encode()).hexdigest()[:32]}{index:08x}"


def index_of(named: str | Tree) -> int:
    """Of a commit, or of the one that a trial revert takes out."""
    commit = named if isinstance(named, str) else named.commit if isinstance(named, Derived) else named.hash
    return int(commit[32:], 16)


def snapshot_of(spec: JobSpec, ends: Ends, line: Line | None = None, observations=(), **known) -> Snapshot:
    facts = Facts(Setup(recipe=RECIPE), observations=observations)
    return Snapshot(spec, {spec.reproducer.key: facts}, ends=ends, line=line, **known)


def stored_build(index: int, configuration: str = OWN, store: str = "shared") -> BuildAttempt:
    return BuildAttempt(Commit(commit_at(index)), configuration, "earlier", f"{configuration} {index}", store)


@dataclass(frozen=True)
class Setting:
    hints: Hints = field(default_factory=Hints)
    suspects: Sequence[int] = ()
    stored: Collection[int] = ()
    nodes: int = 1
    reverting: Callable[[int, int], str] = lambda index, base: "conflicts"
    """Or good, bad, other or unbuildable: how the base behaves without that commit."""
    seconds: Callable[[Tree], float] = lambda target: isinstance(target, Commit)
    """Asked as a build starts. By default, time is counted in rounds of building."""
    first: int = 0
    """The index of the oldest commit."""


class Outcome(NamedTuple):
    conclusion: Conclusion | None
    cost: Cost
    built: list[Tree]
    """The targets whose builds ended, in order."""
    seconds: float
    """Runs take no time."""
    progress: Progress
    run: set[Target]
    releases: Sequence[ReleaseVerdict]
    spec: JobSpec
    """As the planner settled it."""
    error: Problem | None


class Farm:
    """Equal nodes that never fail, with one store that keeps everything."""

    def __init__(self, behaviour: Callable[[int], str], setting: Setting) -> None:
        self.behaviour, self.setting = behaviour, setting
        self.nodes = [NodeInfo(f"node {number}", "shared", TOOLS) for number in range(setting.nodes)]
        self.builds = [stored_build(index) for index in setting.stored if behaviour(index) != "unbuildable"]
        self.observations: list[Observation] = []
        self.given_up: dict[Target, GivenUp] = {}
        self.building: dict[Tree, tuple[float, NodeInfo]] = {}
        self.clock = self._cpu_seconds = 0.0
        self.cancelled = False

    def bisect(self, length: int, spec: JobSpec) -> Outcome:
        commits = [commit_at(self.setting.first + index) for index in range(length)]
        line = Line.of(commits, spec.seeks_fix)
        ends = Ends(
            good=End(commit=line.commits[0]) if spec.good else None,
            bad=End(commit=line.commits[-1]) if spec.bad else None,
            tip=commits[-1],
            suspects=tuple(map(commit_at, self.setting.suspects)),
        )
        self.line = line
        return self.live(snapshot_of(spec, ends, hints=self.setting.hints))

    def live(self, snapshot: Snapshot) -> Outcome:
        trial = None
        while True:
            snapshot = self._as_of_now(snapshot)
            following, progress, releases, _ = plan(snapshot, stopped="cancelled" if self.cancelled else None)
            match following:
                case Finding(reason=reason):
                    error = problem_of(reason) if isinstance(reason, Mistake) else None
                    end = None if error else conclusion_of(following, snapshot.spec, snapshot.described, trial)
                    built = [build.target for build in self.builds if build.own]
                    run = {seen.target for seen in snapshot.facts.observations}
                    return Outcome(
                        end, snapshot.spent, built, self.clock, progress, run, releases, snapshot.spec, error
                    )
                case Choice():
                    trial = trial_of(following, snapshot.spec)
                    snapshot = replace(snapshot, spec=following.spec, is_choosing=False)
                case [DescribeCommits(commits=wanted)]:
                    described = {each: CommitInfo(commit=each, subject="", author="", date="") for each in wanted}
                    snapshot = replace(snapshot, described=described)
                case [BuildTarget() | RunTarget(), *_]:
                    self.spec = snapshot.spec
                    self.work(following)
                case [task]:
                    snapshot = self.prepare(task, snapshot)

    def prepare(self, task: Task, snapshot: Snapshot) -> Snapshot:
        assert isinstance(task, ListCommits)
        return replace(snapshot, line=self.line)

    def facts(self, snapshot: Snapshot) -> Mapping[str, Facts]:
        return {key: Facts(snapshot.setup, None, self.observations, self.given_up) for key in snapshot.by_reproducer}

    def _as_of_now(self, snapshot: Snapshot) -> Snapshot:
        own = [build for build in self.builds if build.own and isinstance(build.target, Commit)]
        builds = sum(not build.error for build in own) + len({build.target for build in own if build.error})
        return replace(
            snapshot,
            by_reproducer=self.facts(snapshot),
            builds=self.builds,
            in_flight=frozenset(self.building),
            spent=Cost(builds=builds, runs=len(self.observations), build_cpu_seconds=self._cpu_seconds),
            nodes=self.nodes,
            slots=len(self.nodes) if snapshot.line else 1,
        )

    def work(self, tasks: list[BuildTarget | RunTarget]) -> None:
        """Up to the next event: a batch of runs, or the end of a build."""
        for dropped in self.building.keys() - {task.target for task in tasks}:
            self._cpu_seconds -= self.building.pop(dropped)[0] - self.clock
        if run := next((task for task in tasks if isinstance(task, RunTarget)), None):
            node = self.choose(takers(run, self.nodes))
            made = Provenance(toolchain=run.digest or run.target.key, configuration=run.configuration, node=node.id)
            self.observations += [Observation(run.target, self.run(run, node), made) for _ in range(run.times)]
            return
        for task in tasks:
            busy = {node.id for _, node in self.building.values()}
            free = [node for node in takers(task, self.nodes) if node.id not in busy]
            if free and task.target not in self.building:
                self._cpu_seconds += (seconds := self.setting.seconds(task.target))
                self.building[task.target] = self.clock + seconds, self.choose(free)
        target = min(self.building, key=lambda target: self.building[target][0])
        self.clock, node = self.building.pop(target)
        self._end_build(target, node)

    def _end_build(self, target: Tree, node: NodeInfo) -> None:
        if isinstance(target, Derived) and self.behaves(target) == "conflicts":
            self.given_up[target] = GivenUp("conflict", "")
        elif error := self.build_error(target, node):
            self.builds.append(BuildAttempt(target, OWN, node.id, error=error, own=True))
        else:
            self.builds.append(BuildAttempt(target, OWN, node.id, target.key, node.store, own=True))

    def choose(self, nodes: Sequence[NodeInfo]) -> NodeInfo:
        return nodes[0]

    def build_error(self, target: Tree, node: NodeInfo) -> BuildError | None:
        return COMPILE_ERROR if self.behaves(target) == "unbuildable" else None

    def run(self, task: RunTarget, node: NodeInfo) -> Run:
        return OUTCOMES[self.behaves(task.target)]

    def behaves(self, target: Tree) -> str:
        if isinstance(target, Derived):
            return self.setting.reverting(index_of(target), index_of(target.base))
        return self.behaviour(index_of(target))


def simulate(
    length: int, behaviour: Callable[[int], str], spec: JobSpec = BOTH_ENDS, setting: Setting | None = None
) -> Outcome:
    """`behaviour(index)` is asked once per build and per run, and says good, bad, other or unbuildable."""
    return Farm(behaviour, setting or Setting()).bisect(length, spec)


def judging_once() -> AbstractContextManager:
    """Saves a third of a benchmark's time. It holds where the failure is learned as the one in OUTCOMES["bad"]."""
    judge, known = Criterion.judge, {}

    def remembered(criterion: Criterion, run: Run) -> Judgement:
        if (key := (id(run), len(criterion.failures))) not in known:
            known[key] = judge(criterion, run)
        return known[key]

    return patch.object(Criterion, "judge", remembered)
