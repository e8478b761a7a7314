"""Jobs that explain or reduce what another job found. That one has then long been announced."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.models import Artifact, Job, JobFile, TaskRecord
from app.model.result import Explanation, Reduction
from app.model.revisions import release_in
from app.model.spec import Only
from app.planner.tasks import preparing


def fields_for(only: Only, on: str | None, earlier: Job) -> dict[str, Any]:
    """What changes in the earlier job's spec. A release runs far faster than a build, but only a pair pins a commit."""
    fields: dict[str, Any] = {"only": only, "reduce": False, "callback": None}
    fields |= {"overrule": {}, "suspects": (), "versions": ()}
    end, fails_on_a_release = earlier.conclusion, any(release.verdict == "bad" for release in earlier.releases)
    if on and release_in(on) and (earlier.releases or not earlier.local_repo):
        return fields | {"stop_after": "releases", "bad": on, "good": earlier.spec.good}
    if on or (end and end.bad and (only == "reduce" or not fails_on_a_release)):
        good = (end and end.good) or earlier.spec.good
        return fields | {"stop_after": "commit", "bad": on or (end and end.bad), "good": good}
    return fields | (
        {"stop_after": "releases", **earlier.spec.model_dump(include={"good", "bad"})} if fails_on_a_release else {}
    )


def start_follow_ups(session: Session, job: Job) -> None:
    """For a job that has just finished."""
    spec, on_a_commit = job.spec, bool(job.conclusion and job.conclusion.bad)
    is_unexplained = not job.explanation or job.explanation.out_of_time
    wanted: dict[Only, bool] = {
        "explain": spec.explain and on_a_commit and is_unexplained and bool(job.recipe and job.recipe.counts_passes),
        "reduce": spec.reduce and (on_a_commit or any(release.verdict == "bad" for release in job.releases)),
    }
    for only in (only for only in wanted if wanted[only] and not spec.only):
        inherited = {name: getattr(job, name) for name in ("title", "project", "token_id", "local_repo", "owner")}
        later = Job(spec=spec.model_copy(update=fields_for(only, None, job)), continues=job.id, **inherited)
        later.notify = [channel for channel in job.notify if channel != "callback"]
        session.add(later)
        session.flush()
        first, files = preparing(later.spec.stop_after), session.scalars(select(JobFile).filter_by(job_id=job.id)).all()
        session.add(TaskRecord(job_id=later.id, task=first, kind=first.kind))
        session.add_all(JobFile(job_id=later.id, name=file.name, content=file.content) for file in files)
        job.follow_ups = [*job.follow_ups, later.id]


def publish(session: Session, job: Job, answer: Explanation | Reduction, files: Mapping[str, bytes]) -> None:
    """In the job, and in the one that asked for it."""
    for each in filter(None, [job, asker_of(session, job)]):
        if isinstance(answer, Explanation):
            each.explanation = answer
        else:
            each.reduction = answer
        for name, content in files.items():
            session.merge(Artifact(job_id=each.id, name=name, content=content))
        each.version += 1


def asker_of(session: Session, job: Job) -> Job | None:
    earlier = session.get(Job, job.continues, with_for_update=True) if job.spec.only and job.continues else None
    return earlier if earlier and job.id in earlier.follow_ups else None
