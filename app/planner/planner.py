"""The planner: a pure function from all that is known about a job to what should happen next."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from app.model.builds.estimate import first_build_of
from app.model.gpu.equipment import GpuMake
from app.model.result import Progress, ReleaseVerdict
from app.planner.commit_stage import CommitStage
from app.planner.conclusions import stopped_early
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Bracket, Finding, Halt, Stopped
from app.planner.later_stages import only_move, pass_as_a_clue
from app.planner.progress import progress_of
from app.planner.release_stage import ReleaseStage
from app.planner.reproduction import range_up_to
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, DescribeCommits, ResolveRevisions, Task

Move = list[Probe] | Task | Finding


class Plan(NamedTuple):
    next: list[Task] | Finding
    """A list holds all tasks that are wanted now: those under way go on, and any others under way are dropped."""
    progress: Progress = Progress()
    releases: tuple[ReleaseVerdict, ...] = ()
    gpu: GpuMake | None = None


def plan(snapshot: Snapshot, *, stopped: Literal["cancelled", "failed"] | None = None) -> Plan:
    """A `stopped` job gets its narrowed range, or no tasks if it has no range yet."""
    releases = ReleaseStage.of(snapshot)
    commits = CommitStage.of(snapshot, releases) if snapshot.ends else None
    verdicts = commits.bisection.releases if commits and commits.bisection else releases.verdicts()

    def halted(halt: Halt) -> Finding:
        return _halted(halt, snapshot, commits, verdicts)

    evidence = (commits or releases).evidence
    if stopped:
        finding = halted(stopped)
        following: list[Task] | Finding = finding if finding.bracket and not snapshot.spec.only else []
    else:
        following = _within_budget(*_next_move(releases, commits), halted)
        following = _once_described(snapshot, following) if isinstance(following, Finding) else following
    progress = progress_of(commits) if commits else Progress(failure=releases.failure)
    if snapshot.spec.only:  # it searches no range
        progress = Progress(failure=progress.failure)
    has_built = any(build.own and build.configuration == snapshot.configuration for build in snapshot.builds)
    if isinstance(following, list) and not has_built and any(map(_is_own_build, following)):
        progress = progress.model_copy(update={"first_build": first_build_of(snapshot.recipe, snapshot.spec)})
    return Plan(following, progress, verdicts, evidence.conditions.gpu or releases.evidence.conditions.gpu)


def _is_own_build(task: Task) -> bool:
    return isinstance(task, BuildTarget) and not task.recipe


def _next_move(releases: ReleaseStage, commits: CommitStage | None) -> tuple[LikeEvidence, Move]:
    """The stages in their order, each with the evidence that its probes add to."""
    if releases.spec.only:
        return (commits or releases).evidence, only_move(releases, commits)
    if commits is None:
        move = releases.probes or pass_as_a_clue(releases, None)
        is_last = releases.spec.stop_after == "releases"
        return releases.evidence, move or (releases.finding() if is_last else ResolveRevisions())
    evidence = commits.evidence
    if evidence.ends.bad and evidence.snapshot.line is None:  # it takes a moment, and gives the job its range
        return evidence, range_up_to(evidence, evidence.ends.bad.commit)
    if releases.probes:
        return releases.evidence, releases.probes
    return evidence, pass_as_a_clue(releases, commits) or commits.move


def _within_budget(evidence: LikeEvidence, move: Move, halted: Callable[[Halt], Finding]) -> list[Task] | Finding:
    if not isinstance(move, list):
        return move if isinstance(move, Finding) else [move]
    overruns = [evidence.over_budget(probe) for probe in move]
    if overruns[0] and all(overruns):
        return halted(overruns[0])
    return [evidence.task_for(probe) for probe, overrun in zip(move, overruns, strict=True) if not overrun]


def _halted(
    halt: Halt, snapshot: Snapshot, commits: CommitStage | None, releases: tuple[ReleaseVerdict, ...]
) -> Finding:
    if commits and commits.bisection:
        return stopped_early(commits.bisection, halt)
    failing = next((release.version for release in reversed(releases) if release.verdict == "bad"), None)
    whole = None
    if line := snapshot.line:
        whole = Bracket(tuple(line.commits[::-1] if snapshot.spec.find == "fix" else line.commits)[1:])
    return Finding(Stopped(halt, failing_release=failing), whole)


def _once_described(snapshot: Snapshot, finding: Finding) -> list[Task] | Finding:
    edges = finding.described
    return finding if all(commit in snapshot.described for commit in edges) else [DescribeCommits(commits=edges)]
