"""When a project fails to compile or link: the one file that does, in its place."""

from app.criteria.failure import ABORTS
from app.criteria.reading import read_failure
from app.model.targets import Release
from app.planner.case import Case, Move
from app.planner.evidence import Probe
from app.planner.goals.examine import on_failing, place_of
from app.planner.goals.releases import probes_for
from app.planner.tasks import BuildTarget, MakeOneFile, OnToolchain, RunTarget

_MOST_SECONDS = 600  # beyond the project's own build


def make_one_file(case: Case) -> Move | None:
    snapshot, spec, example = case.snapshot, case.spec, case.earliest_example
    if spec.only and case.commits:
        example = case.failing_commit
    if snapshot.one_file or not example or example.is_flaky or spec.metric:
        return None
    if not (spec.only or case.failing_commit) and probes_for(case.survey):
        return None
    failure = read_failure(example.run.outcome)
    if not (failure and failure.is_compilers):
        return None
    # A lit test is small already. But a reducer would take away its RUN: lines.
    is_reduced_test = spec.reproducer.calls_lit and spec.only == "reduce" and failure.kind in ABORTS
    if not (snapshot.setup.is_project or is_reduced_test):
        return None
    task = example.evidence.task_for(Probe(example.target))
    if isinstance(task, BuildTarget):
        return [task]
    good = example.evidence.task_for(Probe(example.good)) if isinstance(example.good, Release) else None
    seconds = spec.timeout + _MOST_SECONDS
    place = OnToolchain(**place_of(good)) if isinstance(good, RunTarget) else None
    return [MakeOneFile(**on_failing(example, task, seconds), good=place)]


def judge_releases_on_one_file(case: Case) -> Move | None:
    """It takes seconds. The pass, the reduction and the search all start from this."""
    small = case.one_file
    if not small or (case.spec.only and case.commits) or not (probes := probes_for(small.survey)):
        return None
    return small.survey.evidence.tasks_for(probes)
