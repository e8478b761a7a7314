"""Worlds with one real change between two commits, on machines where much goes wrong.

Nodes differ in speed, come and go, and may not share a store. Other jobs' richer builds
behave differently. Builds are evicted, fail by chance or on one broken node, and some stretches do not build.
"""

import random
import re
from collections.abc import Iterator, Sequence

from app.model.builds.errors import BuildError
from app.model.nodes import NodeInfo
from app.model.result import Conclusion
from app.model.run import Run, Step
from app.model.spec import JobSpec
from app.model.targets import Commit, Tree
from app.planner.tasks import RunTarget
from tests.support.simulation import OUTCOMES, OWN, TOOLS, Farm, Outcome, Setting, commit_at, index_of, stored_build

MOST_EVENTS = 3000
TIMEOUT = 10
RICHER = "with another back end"
MACHINE_ERRORS = [
    BuildError.read(log) for log in ("ld: error: write failed", "a.cpp:1:9: error: 'vector' file not found")
]
SYMPTOMS = {"crash": {}, "flaky crash": {}, "number": {"metric": {"pattern": r"took (\S+)"}}, "time-out": {}}


class NeverEndsError(Exception):
    pass


class MachineWorld(Farm):
    """Positions count from the good side, so that a fix is a regression read backwards."""

    def __init__(self, seed: int) -> None:
        self.luck = luck = random.Random(seed)
        self.length = luck.choice([3, 8, 20, 40, 100])
        self.change = luck.randrange(1, self.length)
        self.symptom = luck.choices([*SYMPTOMS], [4, 1, 2, 2])[0]
        budget = {"builds": luck.choice([4, *[100] * 9]), "attempts": 12}
        ends = {"good": "oldest", "bad": "newest", "find": luck.choice(["regression"] * 3 + ["fix"])}
        self.spec = JobSpec(
            command="llc", timeout=TIMEOUT, budget=budget, explain=False, **ends, **SYMPTOMS[self.symptom]
        )
        self.unbuildable = {*self._stretch(), *self._stretch()}
        self.unjudged = {*self._stretch()} - {0, self.length - 1}
        self.richer_behaviour = luck.choice(["the same", "good", "good", "bad"])
        self.shares_store = luck.random() < 0.7
        self.evicting, self.failing, self.replacing = (luck.choice([0, 0, rate]) for rate in (0.15, 0.2, 0.06))
        self.cancelled_after = luck.randrange(40) if luck.random() < 0.15 else None
        self.speeds: dict[str, float] = {}
        self.events = 0

        reverts = luck.choice(["good", "bad", "conflicts", "unbuildable"])
        setting = Setting(nodes=0, reverting=lambda *_: reverts, seconds=lambda _: luck.uniform(1, 9))
        super().__init__(self._truth, setting)
        self.nodes = [self._new_node() for _ in range(luck.randint(1, 4))]
        self.broken_node = self.nodes[0].id if len(self.nodes) > 1 and luck.random() < 0.2 else None
        for configuration, shares in ((OWN, [0, 0, 0.2]), (RICHER, [0, 0.2, 1])):
            share, store = luck.choice(shares), self.nodes[-1].store
            chosen = (i for i in range(self.length) if luck.random() < share and self._truth(i) != "unbuildable")
            self.builds += [stored_build(index, configuration, store) for index in chosen]

    @property
    def is_flaky(self) -> bool:
        return self.symptom == "flaky crash"

    def play(self) -> tuple[Outcome, list[str]]:
        outcome = self.bisect(self.length, self.spec)
        return outcome, [*_falsehoods(self, outcome)]

    def _stretch(self) -> range:
        start = self.luck.randrange(self.length)
        return range(start, start + self.luck.choice([0, 0, 0, 1, 3, self.length // 3]))

    def _new_node(self) -> NodeInfo:
        name = f"node {len(self.speeds)}"
        self.speeds[name] = self.luck.choice([1, 1, 1.3, 1.6, 2.2])
        return NodeInfo(name, "shared" if self.shares_store else name, TOOLS)

    def position(self, index: int) -> int:
        return self.length - 1 - index if self.spec.find == "fix" else index

    def commit_that_changes(self, position: int) -> str:
        return commit_at(self.length - position if self.spec.find == "fix" else position)

    @property
    def culprit(self) -> str:
        return self.commit_that_changes(self.change)

    def _truth(self, index: int) -> str:
        position = self.position(index)
        if position in self.unbuildable | self.unjudged:
            return "unbuildable" if position in self.unbuildable else "other"
        return "bad" if position >= self.change else "good"

    def choose(self, nodes: Sequence[NodeInfo]) -> NodeInfo:
        return self.luck.choice(nodes)

    def build_error(self, target: Tree, node: NodeInfo) -> BuildError | None:
        if node.id == self.broken_node or self.luck.random() < self.failing:
            return MACHINE_ERRORS[node.id == self.broken_node]
        return super().build_error(target, node)

    def run(self, task: RunTarget, node: NodeInfo) -> Run:
        truth = self.behaves(task.target)
        if task.configuration == RICHER and self.richer_behaviour != "the same":
            truth = self.richer_behaviour
        if truth == "other" or "crash" in self.symptom:
            return OUTCOMES[
                "good" if self.symptom == "flaky crash" and self.luck.random() < 0.6 and truth == "bad" else truth
            ]
        seconds = 5 * self.speeds[node.id] * self.luck.uniform(0.99, 1.01)
        if self.symptom == "number":
            step = Step(name="command", exit_code=0, output=f"took {seconds * (1.3 if truth == 'bad' else 1):.3f}")
        elif truth == "bad" or seconds > TIMEOUT:
            step = Step(name="command", exit_code=137, seconds=TIMEOUT, timed_out=True)
        else:
            step = Step(name="command", exit_code=0, seconds=seconds)
        return Run(steps=(step,))

    def work(self, tasks: list) -> None:
        super().work(tasks)
        self.events += 1
        if self.events > MOST_EVENTS:
            raise NeverEndsError
        self.cancelled = self.events == self.cancelled_after
        if self.builds and self.luck.random() < self.evicting:
            evicted = self.luck.randrange(len(self.builds))
            self.builds[evicted] = self.builds[evicted]._replace(store=None)
        if self.luck.random() < self.replacing:
            gone = self.nodes.pop(self.luck.randrange(len(self.nodes)))
            self.building = {target: at for target, at in self.building.items() if at[1] != gone}
            self.nodes.append(self._new_node())


def _falsehoods(world: MachineWorld, outcome: Outcome) -> Iterator[str]:
    """What the result says that the world, or the runs that were made, contradict."""
    found = outcome.conclusion
    indices = [*map(index_of, found.candidates)]
    culprit, failing = world.culprit, OUTCOMES["bad"]
    if found.bad and "Cannot select" in outcome.progress.failure:  # learned from a stand-in for the bad end
        failing = OUTCOMES["other"]
        if found.kind != "inconclusive" or "bad end cannot be run" not in found.summary:
            yield "an answer about another failure"
    if found.commit and found.commit != culprit:
        yield "a wrong commit"
    if indices != [*range(min(indices, default=0), max(indices, default=-1) + 1)]:
        yield "candidates with a gap"
    if found.kind == "range" and found.good and culprit not in found.candidates:
        yield "a range without the culprit"
    if (
        found.bad
        and found.candidates
        and found.kind != "inconclusive"
        and len(indices) != outcome.progress.commits_left
    ):
        yield "another range than the progress showed"
    if (count := re.search(r"with (\d+) candidate|One of (\d+)", found.summary)) and int(count[1] or count[2]) != len(
        indices
    ):
        yield "a wrong count of candidates"
    if "No good commit" in found.summary and any(each.verdict == "good" for each in outcome.progress.verdicts):
        yield "no good commit, beside a good verdict"
    if found.good and found.bad and not _counts_agree(world, found, failing):
        yield "counts of runs that no one set of conditions gave"


def _counts_agree(world: MachineWorld, found: Conclusion, failing: Run) -> bool:
    """And a named commit and its parent were each run twice under those conditions."""
    stated = {
        short: (int(bad), int(runs))
        for short, bad, runs in re.findall(r"(\w+) failed in (\d+) of (\d+)", " ".join(found.notes))
    }
    is_timed = "crash" not in world.symptom and failing is OUTCOMES["bad"]
    groups: dict[tuple, list] = {}
    for seen in world.observations:
        for node in [seen.provenance.node, *[None] * (not (found.commit and is_timed))]:
            groups.setdefault((seen.provenance.configuration, node), []).append(seen)

    def agrees(observations: list, commit: str) -> bool:
        runs = [seen.run.outcome for seen in observations if seen.target == Commit(commit)]
        counted = (
            sum(run == failing.outcome or (run.timed_out and is_timed) for run in runs),
            len(runs),
        )
        return len(runs) >= (2 if found.commit else 1) and stated.get(commit[:12], counted) == counted

    return any(agrees(group, found.good) and agrees(group, found.bad) for group in groups.values())
