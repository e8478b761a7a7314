"""Worlds with releases, and with jobs as strangers write them.

A failure comes, may be fixed and may come back. A second one hides it for a while. Old releases refuse or ignore the
input, some cannot be installed, and without assertions a release may pass although it has the bug. A job may lack its
input. A report may be wrong about its ends, and all but one of its readings are wrong.
"""

import random
from collections.abc import Iterator, Mapping
from dataclasses import replace

from app.model.history import End, Ends, Line, ReleaseTag
from app.model.nodes import NodeInfo
from app.model.run import Run, Step
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.targets import Commit, Derived, Release
from app.planner.snapshot import Facts, Snapshot
from app.planner.tasks import GivenUp, ListCommits, ListReleases, RunTarget, Task, reproducer_of
from app.queue.outcomes import Outcome
from tests.support.simulation import RECIPE, Farm, Setting, commit_at, index_of
from tests.support.worlds.machines import MOST_EVENTS, NeverEndsError

EVERY = 6  # commits between two releases
RIGHT = "opt -passes=gvn a.ll"
WRONG = {
    "passes": "opt -O1 a.ll",
    "our flag": "opt -odd a.ll",
    "another tool": "llc -O0 a.ll",
    "too new": "opt -O3 a.ll",
}
QUOTES = {"assertion": "Leader", "crash": "", "fatal": "Cannot number this value", "error": "this is not allowed here"}


def ended(code: int, output: str = "") -> Run:
    return Run(steps=(Step(name="command", exit_code=code, output=output),))


def crash(name: str, before: str = "") -> Run:
    frames = "".join(f" #{n} 0x00007f0{n} llvm::{name}::step{n}(int) {name}.cpp:0:0\n" for n in range(3))
    return ended(139, f"{before}Stack dump:\n1.\tRunning pass '{name}' on function '@f'\n{frames}")


RUNS = {
    "good": ended(0),
    "assertion": crash("GVN", "opt: GVN.cpp:9: Assertion `Leader' failed.\n"),
    "crash": crash("GVN"),
    "fatal": crash("GVN", "LLVM ERROR: Cannot number this value\n"),
    "error": ended(1, "a.c:3:1: error: this is not allowed here\n"),
    "second": crash("Inliner"),
    "another tool": crash("RegAlloc"),
    "refuses": ended(1, "opt: a.ll:1:2: error: expected type\n"),
    "lacks": ended(1, "a.c:1:2: error: use of undeclared identifier 'newer'\n"),
    "ignores": ended(0, "warning: a.ll: 'linker' input unused\n"),
    "our flag": ended(1, "error: invalid argument '-odd' not allowed here\n"),
    "too new": ended(1, "a.c:9:9: error: not a constant\n"),
    "no input": ended(1, "opt: a.ll: error: Could not open input file: No such file or directory\n"),
}


class ReportWorld(Farm):
    def __init__(self, seed: int) -> None:
        self.luck = luck = random.Random(seed)
        self.releases = {f"{14 + n}.0.0": n * EVERY for n in range(luck.randint(4, 9))}
        self.length = length = max(self.releases.values()) + luck.randint(1, EVERY)
        self.flavour = luck.choice([*QUOTES])
        self.is_flaky = self.flavour == "crash" and luck.random() < 0.5
        start = luck.randrange(length - EVERY)
        end = luck.choice([length, luck.randrange(start + EVERY, length + 1)])
        self.buggy = {*range(start, end), *range(luck.choice([length, length, luck.randint(end, length)]), length)}
        self.second = {*range(first := luck.randrange(length), first + luck.choice([0, 0, 4, 14]))}
        self.too_old, self.oldest = luck.choice([0, 0, EVERY, 2 * EVERY]), luck.choice(["refuses", "ignores", "lacks"])
        self.lost = {version for version in self.releases if luck.random() < 0.05}
        self.lacks_input = luck.random() < 0.08
        self.silent: set[str] = set()
        self.asked = self._job()
        self.by_reproducer: dict[str, Facts] = {}
        self.events = 0
        super().__init__(self.state, Setting())

    def state(self, index: int) -> str:
        if index < self.too_old:
            return self.oldest
        return "second" if index in self.second else self.flavour if index in self.buggy else "good"

    def _job(self) -> JobSpec:
        luck = self.luck
        failing = [version for version, index in self.releases.items() if self.state(index) == self.flavour]
        job = {"command": RIGHT, "explain": False, "stop_after": luck.choice(["releases", "releases", "commit"])}
        job["bad"] = luck.choice([None, *failing[:1], *failing[-1:]])
        older = [version for version, index in self.releases.items() if index < self.releases.get(job["bad"], 0)]
        if luck.random() < 0.3 or not failing:
            passing = [version for version in older if self.state(self.releases[version]) == "good"]
            return JobSpec(**job, good=luck.choice([None, *passing]))
        kind = {"fatal": "crash"}.get(self.flavour, self.flavour)
        symptom = {
            "kind": kind,
            "message": QUOTES[self.flavour],
            "invalid_input": kind != "error" and luck.random() < 0.2,
        }
        symptom["in_pass"] = "GVN" if kind != "error" else ""
        if self.flavour == "assertion":
            self.silent = {version for version in self.releases if luck.random() < 0.3}
        readings = [
            {"command": command, "guessed": True} for command in luck.sample([*WRONG.values()], luck.randint(0, 4))
        ]
        if luck.random() < 0.8 or not readings:
            is_written = luck.random() < 0.5
            readings.insert(
                0 if is_written else luck.randint(0, len(readings)), {"command": RIGHT, "guessed": not is_written}
            )
        job |= {"command": readings[0]["command"], "drafted": readings[0], "alternatives": readings[1:]}
        # Only a release that cannot take the input is never called good.
        takers = [version for version in older if self.releases[version] >= self.too_old]
        return JobSpec(**job, symptom=symptom, good=luck.choice([None, *takers]))

    def play(self) -> tuple[Outcome, list[str]]:
        outcome = self.live(Snapshot(self.asked, {}, is_choosing=bool(self.asked.symptom)))
        return outcome, [*self._falsehoods(outcome)]

    def facts(self, snapshot: Snapshot) -> Mapping[str, Facts]:
        return self.by_reproducer

    def prepare(self, task: Task, snapshot: Snapshot) -> Snapshot:
        spec = snapshot.spec
        if isinstance(task, ListCommits):
            indices = range(index_of(task.older) if task.older else 0, index_of(task.newer) + 1)
            return replace(snapshot, line=Line.of([*map(commit_at, indices)], spec.seeks_fix))
        setup = Setup(recipe=RECIPE, offers=[(version,) for version in self.releases])
        self.by_reproducer.setdefault(reproducer_of(task, spec).key, Facts(setup, None, [], {}))
        if isinstance(task, ListReleases):
            return snapshot
        commits = {version: commit_at(index) for version, index in self.releases.items()}
        good, bad = (End(commit=commits[end], release=end) if end else None for end in (spec.good, spec.bad))
        tags = [ReleaseTag(version=version, commit=commit, branch_point=commit) for version, commit in commits.items()]
        return replace(snapshot, ends=Ends(good=good, bad=bad, tip=commit_at(self.length - 1), releases=tags))

    def work(self, tasks: list) -> None:
        self.events += 1
        if self.events > MOST_EVENTS:
            raise NeverEndsError
        facts = self.by_reproducer[reproducer_of(tasks[0], self.spec).key]
        self.observations, self.given_up = facts.observations, facts.given_up
        if isinstance(tasks[0].target, Release) and tasks[0].target.version in self.lost:
            self.given_up[tasks[0].target] = GivenUp("input", "It cannot be installed.")
        else:
            super().work(tasks)

    def run(self, task: RunTarget, node: NodeInfo) -> Run:
        if isinstance(task.target, Derived):
            return RUNS["good"]
        state = self.shows(reproducer_of(task, self.spec).command, task.target)
        return RUNS["good" if state == "crash" and self.is_flaky and self.luck.random() < 0.5 else state]

    def shows(self, command: str, target: Commit | Release) -> str:
        is_release = isinstance(target, Release)
        index = self.releases[target.version] if is_release else index_of(target)
        wrong = next((how for how, each in WRONG.items() if each == command), None)
        if self.lacks_input:
            return "no input"
        if wrong == "too new":
            return "too new" if index < self.length // 2 else "good"
        if wrong:
            return wrong if wrong != "passes" and index >= EVERY else "good"
        if is_release and self.state(index) == "assertion":
            return "good" if target.version in self.silent else "crash"
        return self.state(index)

    def _falsehoods(self, outcome: Outcome) -> Iterator[str]:
        found, judged = (
            outcome.conclusion,
            {row.version: row.verdict for row in outcome.releases if row.verdict != "other"},
        )
        if self.lacks_input or outcome.spec.command != RIGHT:
            if judged or (found and (found.bad or found.fixed_in)):
                yield "a verdict from a reproducer that cannot show the failure"
            if self.lacks_input and not (outcome.error or outcome.spec.is_guess):
                yield "no error for a missing input"
            return
        if outcome.error:
            if outcome.error.field:
                yield "an error in a job that has none"
            return
        meant = self._meant(outcome)
        shown = {version: self.shows(RIGHT, Release(version)) for version in self.releases}
        for version, verdict in judged.items():
            if (shown[version] not in meant) if verdict == "bad" else (shown[version] != "good"):
                yield f"{version} is {verdict}, and shows {shown[version]}"
        if "A regression" in found.summary:
            is_stated = f"between {found.good} and {found.bad}." in found.summary
            if not (is_stated and shown[found.good] == "good" and shown[found.bad] in meant):
                yield "a regression that is none"
        if "Not a regression" in found.summary and self.state(0) not in meant:
            yield "no regression, though the oldest does not fail"
        if found.fixed_in:
            newer = [v for v in self.releases if self.releases[v] >= self.releases[found.fixed_in]]
            if any(self.state(self.releases[version]) != "good" for version in newer):
                yield "fixed, though a newer release fails"
        if found.has_commits and found.good and found.bad:
            older, newer = sorted(map(index_of, (found.good, found.bad)))
            on_good, on_bad = (self.state(index_of(edge)) for edge in (found.good, found.bad))
            if on_good in meant or on_bad not in meant:
                yield "a wrong commit" if found.commit else "a range without the change"
            elif on_good != "good":
                yield f"the good edge shows {on_good}"
            elif [*map(index_of, found.candidates)] != [*range(older + 1, newer + 1)]:
                yield "other candidates than lie between the edges"

    def _meant(self, outcome: Outcome) -> set[str]:
        """A job with no symptom, and no bad end that runs, is about the failure that it says it has learned."""
        own = {"assertion", "crash"} if self.flavour == "assertion" else {self.flavour}
        if self.asked.symptom or (self.asked.bad and self.asked.bad not in self.lost):
            return own
        learned = outcome.progress.failure or ""
        return {"second"} if "Inliner" in learned else {"lacks"} if "undeclared" in learned else own
