"""Drives the production planner over a made-up history, with no git and no builds."""

from collections.abc import Callable
from dataclasses import replace

from app.domain.evidence import REVERT_CONFLICTS, Built, Run, Step, subject_kind
from app.domain.history import CommitInfo, End, Ends, Line
from app.domain.planner import plan
from app.domain.result import Conclusion, Cost
from app.domain.snapshot import Describe, ListCommits, Snapshot
from app.domain.spec import JobSpec

OUTCOMES = {
    "good": Run(steps=(Step(name="command", exit_code=0),)),
    "bad": Run(steps=(Step(name="command", exit_code=134, output="llc: DAG.cpp:9: Assertion `Legal' failed."),)),
    "other": Run(steps=(Step(name="command", exit_code=134, output="LLVM ERROR: Cannot select: t1"),)),
}


def commit_at(index: int) -> str:
    return f"{index:040x}"


def index_of(commit: str) -> int:
    return int(commit, 16)


def simulate(length: int, behaviour: Callable[[int], str], spec: JobSpec) -> tuple[Conclusion, Cost]:
    """`behaviour(index)` is asked once per run, and says good, bad, other or unbuildable. Index 0 is the oldest."""
    commits = [commit_at(index) for index in range(length)]
    good, bad = (commits[-1], commits[0]) if spec.find == "fix" else (commits[0], commits[-1])
    ends = Ends(
        good=End(commit=good) if spec.good else None, bad=End(commit=bad) if spec.bad else None, tip=commits[-1]
    )
    runs, builds, given_up, described = {}, {}, {}, {}
    snapshot = Snapshot(spec, ends, runs=runs, builds=builds, given_up=given_up, described=described)
    while not isinstance(action := plan(snapshot).action, Conclusion):
        if isinstance(action, ListCommits):
            snapshot = replace(snapshot, line=Line(commits[::-1] if spec.find == "fix" else commits))
        elif isinstance(action, Describe):
            described |= {c: CommitInfo(commit=c, subject="", author="", date="") for c in action.commits}
        else:
            for subject, count in action:
                if subject_kind(subject) == "revert":
                    given_up[subject] = REVERT_CONFLICTS
                    continue
                outcomes = [behaviour(index_of(subject)) for _ in range(count)]
                builds[subject] = Built(None if "unbuildable" in outcomes else subject)
                if builds[subject].digest:
                    runs.setdefault(subject, []).extend(OUTCOMES[outcome] for outcome in outcomes)
            snapshot = replace(snapshot, spent=Cost(builds=len(builds), runs=sum(map(len, runs.values()))))
    return action, snapshot.spent
