"""The planner: a pure function from all that is known about a job to what should happen next."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, NamedTuple

from app.criteria.learner import criterion_of
from app.model.builds.estimate import first_build_of
from app.model.gpu.equipment import GpuMake
from app.model.result import Progress, ReleaseVerdict
from app.planner.case import Case, Move
from app.planner.commits.conclude import stopped_early
from app.planner.commits.progress import progress_of
from app.planner.findings import Answer, Bracket, Finding, Halt, OverBudget, Stopped
from app.planner.goals.archives import narrow_by_archives
from app.planner.goals.choose import choose_candidate
from app.planner.goals.commits import find_commit, list_range
from app.planner.goals.examine import examine_only, find_pass_as_a_clue
from app.planner.goals.one_file import judge_releases_on_one_file, make_one_file
from app.planner.goals.releases import judge_releases, stop_after_releases
from app.planner.goals.sanitize import rule_out_undefined_behaviour
from app.planner.goals.setup import fetch_source, observe, set_up
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, DescribeCommits, Task

GOALS: tuple[Callable[[Case], Move | None], ...] = (
    fetch_source,
    choose_candidate,
    set_up,
    observe,
    list_range,
    make_one_file,
    examine_only,
    judge_releases,
    judge_releases_on_one_file,
    rule_out_undefined_behaviour,
    find_pass_as_a_clue,
    stop_after_releases,
    narrow_by_archives,
    find_commit,
)
"""Each call asks them from the top, and the first that is not met decides."""


class Plan(NamedTuple):
    next: list[Task] | Finding | Answer
    """A list holds all tasks that are wanted now: those under way go on, and any others under way are dropped."""
    progress: Progress = Progress()
    releases: tuple[ReleaseVerdict, ...] = ()
    gpu: GpuMake | None = None


def plan(snapshot: Snapshot, *, stopped: Literal["cancelled", "failed"] | None = None) -> Plan:
    """A `stopped` job gets its narrowed range, or no tasks if it has no range yet."""
    case = Case(snapshot)
    following = _when_stopped(case, stopped) if stopped else _next(case)
    if isinstance(following, Finding) and snapshot.ends:
        following = replace(following, carried=snapshot.ends.carried)
    if not snapshot.facts.setup or case.unmet_usage or case.calls_nothing:  # its runs are not to be trusted
        return Plan(following)
    if snapshot.is_choosing and not case.survey.shown:  # its verdicts may yet be another candidate's
        return Plan(following)
    gpu = (case.commits and case.commits.evidence.conditions.gpu) or case.survey.evidence.conditions.gpu
    return Plan(following, _progress(case.searched, following), case.verdicts.rows, gpu)


def _next(case: Case) -> list[Task] | Finding | Answer:
    move = next(move for goal in GOALS if (move := goal(case)) is not None)
    if isinstance(move, OverBudget):
        move = _halted(case, move)
    if isinstance(move, Finding) and not {*move.described} <= case.snapshot.described.keys():
        return [DescribeCommits(commits=move.described)]
    return move


def _when_stopped(case: Case, halt: Halt) -> Finding | list[Task]:
    return _halted(case, halt) if case.snapshot.line and not case.spec.only else []


def _halted(case: Case, halt: Halt) -> Finding:
    if (search := case.searched.commits) and search.guide:
        return stopped_early(search.guide.bisection, halt)
    line, shown = case.snapshot.line, case.survey.shown if case.snapshot.facts.setup else None
    whole = Bracket(line.changes_between(0, len(line) - 1)) if line else None
    return Finding(Stopped(halt, failing_release=shown.on if shown else None), whole)


def _progress(case: Case, following: object) -> Progress:
    snapshot, example = case.snapshot, case.failing_commit or case.failing_release
    criterion = example.criterion if example else criterion_of(case.survey.samples)
    progress = progress_of(case.commits) if case.commits and not case.spec.only else Progress()
    is_building = isinstance(following, list) and any(isinstance(t, BuildTarget) and not t.recipe for t in following)
    has_built = any(build.own and build.configuration == snapshot.configuration for build in snapshot.builds)
    first_build = first_build_of(snapshot.recipe, snapshot.spec) if is_building and not has_built else None
    return progress.model_copy(update={"failure": criterion.describe() or None, "first_build": first_build})
