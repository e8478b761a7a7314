"""Jobs that explain or reduce what another job found. That one has then long been announced."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.models import Artifact, Job, JobFile
from app.model.result import Explanation, OneFile, Reduction, Trial
from app.model.revisions import release_in
from app.model.scripts import SOURCE_ARCHIVE
from app.model.spec import Only


def examining(only: Only, on: str | None, earlier: Job) -> dict[str, Any]:
    """What changes in the earlier job's spec. Without `on`, it takes a toolchain that has shown that job's failure."""
    fields: dict[str, Any] = {"only": only, "reduce": False, "callback": None, "overrule": {}, "suspects": ()}
    fields["build_releases"] = False
    end, spec = earlier.conclusion, earlier.spec
    good = end.good if end and end.good else spec.good
    failing_releases = [release.version for release in earlier.releases if release.verdict == "bad"]
    on_releases, on_commits = fields | {"stop_after": "releases"}, fields | {"stop_after": "commit", "versions": ()}
    if on and release_in(on) and (earlier.releases or not earlier.local_repo):
        return on_releases | {"bad": on, "good": spec.good, "versions": ()}
    if on:
        return on_commits | {"bad": on, "good": good}
    if end and end.bad and not end.has_commits:
        return on_releases | {"bad": end.bad, "good": good}
    # A release runs far faster than a build, but only a pair pins a commit.
    if end and end.bad and (only == "reduce" or not failing_releases):
        return on_commits | {"bad": end.bad, "good": good}
    return on_releases | {"bad": failing_releases[-1], "good": spec.good} if failing_releases else fields


def add_follow_ups(session: Session, job: Job) -> list[Job]:
    """For a job that has just finished."""
    spec, end, added = job.spec, job.conclusion, list[Job]()
    if spec.only or not (end and end.bad and job.recipe):
        return added
    is_unexplained = not job.explanation or job.explanation.out_of_time
    wanted: dict[Only, bool] = {
        "explain": spec.explain and end.has_commits and is_unexplained and job.recipe.counts_passes,
        "reduce": spec.reduce,
    }
    for only in (only for only in wanted if wanted[only]):
        inherited = {name: getattr(job, name) for name in ("title", "project", "token_id", "local_repo", "owner")}
        later = Job(spec=spec.model_copy(update=examining(only, None, job)), continues=job.id, **inherited)
        told = ("callback", "slack") if only == "reduce" else ("callback",)  # Slack's link leads to the smaller input
        later.notify, later.trial = [channel for channel in job.notify if channel not in told], inherited_trial(job)
        session.add(later)
        session.flush()
        files = session.scalars(select(JobFile).filter_by(job_id=job.id)).all()
        session.add_all(JobFile(job_id=later.id, name=file.name, content=file.content) for file in files)
        hand_on_source(session, job.id, later)
        job.follow_ups = [*job.follow_ups, later.id]
        added.append(later)
    return added


def hand_on_source(session: Session, earlier_id: str, later: Job) -> None:
    """It is fetched only once."""
    if fetched := session.get(Artifact, (earlier_id, SOURCE_ARCHIVE)):
        session.add(Artifact(job_id=later.id, name=SOURCE_ARCHIVE, content=fetched.content))


def inherited_trial(earlier: Job) -> Trial | None:
    """A job that goes on from it keeps its choice."""
    return earlier.trial.model_copy(update={"runs": 0}) if earlier.trial else None


def publish(session: Session, job: Job, answer: Explanation | Reduction | OneFile, files: Mapping[str, bytes]) -> None:
    """In the job, and in the one that asked for it."""
    for each in filter(None, [job, asker_of(session, job)]):
        if isinstance(answer, Explanation):
            each.explanation = answer
        elif isinstance(answer, Reduction):
            each.reduction = answer
        else:
            each.one_file = answer
        for name, content in files.items():
            session.merge(Artifact(job_id=each.id, name=name, content=content))
        each.version += 1


def asker_of(session: Session, job: Job) -> Job | None:
    earlier = session.get(Job, job.continues, with_for_update=True) if job.spec.only and job.continues else None
    return earlier if earlier and job.id in earlier.follow_ups else None
