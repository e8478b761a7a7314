"""Finding the pass, and reducing the input: during a search, or as all that a job does."""

from dataclasses import replace
from typing import Any

from app.criteria.reading import read_failure
from app.model.targets import Release, Tree
from app.planner.case import Case, Move
from app.planner.evidence import Probe
from app.planner.example import Example
from app.planner.findings import Answered, Declined, Finding
from app.planner.pass_search import NoPass
from app.planner.reduction import Objection
from app.planner.tasks import BuildTarget, FindPass, OnToolchain, ReduceInput, RunTarget

SECONDS_DURING_A_SEARCH = 60
_FEWEST_RUNS_FOR_A_PASS = 3


def find_pass_as_a_clue(case: Case) -> Move | None:
    """On a release if one has the failure, and so before any build. A commit that is found never waits for it."""
    case = case.searched
    snapshot, example = case.snapshot, case.earliest_example
    if snapshot.explanation or not (example and case.spec.explain and snapshot.recipe.counts_passes):
        return None
    is_commit = isinstance(example.target, Tree)
    if is_commit and case.commits and isinstance(case.commits.move, Finding):
        return None
    return None if example.evidence.needs_build(Probe(example.target)) else _find_pass(example, SECONDS_DURING_A_SEARCH)


def examine_only(case: Case) -> Move | None:
    """None until the job's bad end has shown the failure. The other goals then see to that, or say why not."""
    case = case.searched
    snapshot, spec = case.snapshot, case.spec
    if not spec.only:
        return None
    if snapshot.explanation:
        return Finding(Answered(snapshot.explanation))
    if snapshot.reduction and snapshot.reduction.is_final:
        return Finding(Answered(snapshot.reduction))
    survey = case.survey
    if not case.commits and isinstance(survey.learned, list):
        return survey.evidence.tasks_for(survey.learned)
    example = case.failing_commit if case.commits else case.failing_release
    if not example or (not case.commits and survey.bad and example.target != Release(survey.bad)):
        return None
    if spec.only == "explain":
        return _find_pass(example, spec.budget.explain_minutes * 60)
    return _reduce(example, spec.budget.reduce_minutes * 60)


def _find_pass(example: Example, seconds: float) -> Move:
    if example.evidence.snapshot.spec.metric or example.is_flaky:
        return Declined(NoPass("flaky" if example.is_flaky else "metric"), example.target)
    if example.run.outcome.seconds * _FEWEST_RUNS_FOR_A_PASS > seconds:
        return Declined(NoPass("time"), example.target)
    task = example.evidence.task_for(Probe(example.target))
    return [task if isinstance(task, BuildTarget) else FindPass(**on_failing(example, task, seconds))]


def _reduce(example: Example, seconds: float) -> Move:
    """First finds a good toolchain, if there is one."""
    if example.evidence.snapshot.spec.metric or example.is_flaky:
        return Declined(Objection("flaky" if example.is_flaky else "metric"), example.target)
    bad = example.evidence.task_for(Probe(example.target))
    if isinstance(bad, BuildTarget):
        return [bad]
    evidence = replace(example.evidence, on=bad.on)  # one node needs both
    lost = {*evidence.snapshot.facts.given_up, *evidence.builds.errors}
    for target in (target for target in example.maybe_good if target not in lost):
        if not evidence.runs_of(target):
            return evidence.tasks_for([Probe(target)])
        if example.has_passed(target):
            good = evidence.task_for(Probe(target))
            if isinstance(good, BuildTarget):
                return [good]
            return [ReduceInput(**on_failing(example, bad, seconds), good=OnToolchain(**place_of(good)))]
    return [ReduceInput(**on_failing(example, bad, seconds))]


def on_failing(example: Example, task: RunTarget, seconds: float) -> dict[str, Any]:
    seen = {"criterion": example.criterion, "failure": read_failure(example.run.outcome)}
    return place_of(task) | seen | {"seconds": seconds, "run_seconds": example.run.seconds}


def place_of(task: RunTarget) -> dict[str, Any]:
    return {name: getattr(task, name) for name in OnToolchain.model_fields}
