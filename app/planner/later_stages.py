"""When to look for the pass during a search, and the whole course of a job that only explains or only reduces."""

from app.model.targets import Release
from app.planner.commit_stage import CommitStage, Move
from app.planner.example import Example
from app.planner.findings import Answered, Finding
from app.planner.release_stage import Lesson, ReleaseStage
from app.planner.tasks import BuildTarget, FindPass, ReduceInput

SECONDS_DURING_A_SEARCH = 60


def pass_as_a_clue(releases: ReleaseStage, commits: CommitStage | None) -> FindPass | None:
    """On a release if one has the job's failure, and so before any build. A commit that is found never waits for it."""
    snapshot, spec = releases.evidence.snapshot, releases.spec
    if snapshot.explanation or not (spec.explain and snapshot.recipe.counts_passes):
        return None
    # With nothing but a commit as the bad end, a release may fail for another reason.
    is_described = not spec.bad or releases.releases.bad or spec.symptom or spec.bad_when or spec.reference
    example = Example.among_releases(releases) if is_described or spec.stop_after == "releases" else None
    if not example and commits and not isinstance(commits.move, Finding):
        example = Example.among_commits(commits)
    task = example.to_find_the_pass(SECONDS_DURING_A_SEARCH) if example else None
    return task if isinstance(task, FindPass) else None


def only_move(releases: ReleaseStage, commits: CommitStage | None) -> Move | BuildTarget | FindPass | ReduceInput:
    snapshot, budget = releases.evidence.snapshot, releases.spec.budget
    if answer := snapshot.explanation or (snapshot.reduction and snapshot.reduction.is_final and snapshot.reduction):
        return Finding(Answered(answer))
    example = Example.among_commits(commits) if commits else Example.among_releases(releases)
    asked = None if commits or not isinstance(releases.lesson, Lesson) else releases.releases.bad
    if asked and not (example and example.target == Release(asked)):
        return releases.finding()
    if not example:
        return commits.move if commits else releases.probes[:1] or releases.finding()
    if releases.spec.only == "explain":
        return example.to_find_the_pass(budget.explain_minutes * 60)
    return example.to_reduce(budget.reduce_minutes * 60)
