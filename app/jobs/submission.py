"""Starting and stopping jobs."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass

from sqlalchemy import select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.db.models import Artifact, Job, JobFile, Token
from app.errors import ForbiddenError, InputError, NotFoundError
from app.jobs.admission import channels_for, check_allowance, check_source
from app.jobs.checking import check_job
from app.jobs.follow_ups import hand_on_source
from app.jobs.service import Service
from app.jobs.transition import advance, move_on
from app.model.result import Problem, Trial
from app.model.scripts import SOURCE_ARCHIVE
from app.model.submission import Submission
from app.planner.goals.build_ahead import Coverage
from app.tokens import may_cancel, name_of

logger = logging.getLogger(__name__)


class UnknownJobError(NotFoundError):
    def __init__(self, job_id: str) -> None:
        super().__init__(f"There is no job {job_id[:80]!r}; check the id.")


@dataclass(frozen=True)
class Origin:
    """Who asks, and on what terms. None of this comes from a job's own text."""

    token_id: int | None = None
    idempotency_key: str | None = None
    local_repo: str | None = None
    owner: str | None = None

    @property
    def stored_key(self) -> str | None:
        return f"{self.token_id}:{self.idempotency_key}" if self.idempotency_key else None


@dataclass(frozen=True)
class Predecessor:
    """The job whose evidence a new one inherits."""

    id: str
    known_good: str | None
    trial: Trial | None
    changes: str


def submit(
    service: Service, submission: Submission, origin: Origin, after: Predecessor | None = None, *, notify: bool = True
) -> str:
    """Check a job, store it with its first task, and return its id."""
    spec = submission.spec
    check_job(service, spec, submission.files, origin.local_repo, known_good=after.known_good if after else None)
    if spec.source and not origin.owner:
        check_source(service.config, spec.source.git)
    key, first_step = origin.stored_key, spec.run if spec.run and spec.command == "true" else spec.command
    job = Job(
        title=spec.title or first_step.splitlines()[0][:100],
        project=spec.project,
        spec=spec,
        coverage=Coverage(releases=True) if spec.build_releases else None,
        continues=after and after.id,
        changes=after and after.changes,
        known_good=after and after.known_good,
        trial=after and after.trial,
        notify=channels_for(service.settings, spec) if notify else [],
        **(asdict(origin) | {"idempotency_key": key}),
    )
    try:
        with service.db.write() as session:
            session.add(job)
            session.flush()  # first, so that a repeated request gets its job even at the limit
            if origin.token_id is not None:
                check_allowance(service.settings, session, origin.token_id)
            session.add_all(JobFile(job_id=job.id, name=name, content=data) for name, data in submission.files.items())
            if after:
                hand_on_source(session, after.id, job)
            move_on(service, session, job)
    except IntegrityError:
        with service.db.read() as session:
            earlier = session.scalar(select(Job).where(Job.idempotency_key == key)) if key else None
            if earlier is None:
                raise
            if earlier.submitted_spec != spec or files_of(session, earlier.id) != submission.files:
                raise InputError("This Idempotency-Key was used for a different job; choose a new key.") from None
            return earlier.id
    logger.info("Job %s is submitted", job.id, extra={"job": job.id, "token": origin.token_id})
    service.wake_workers()
    return job.id


def cancel(service: Service, job_id: str, by: Token | None = None) -> None:
    """`by` is absent where the service itself cancels, or someone at its terminal."""

    def record(_session: Session, job: Job) -> None:
        job.state = "cancelled"

    with service.db.read() as session:
        found = session.execute(select(Job.token_id).where(Job.id == job_id)).first() if job_id.isprintable() else None
        if found is None:
            raise UnknownJobError(job_id)
        if by and not may_cancel(by, name_of(session, found.token_id)):
            raise ForbiddenError(f"Job {job_id} is not {by.name}'s; only its submitter or an admin can cancel it.")
    advance(service, job_id, record, if_broken="cancelled")


def fail(service: Service, job_id: str, message: str) -> None:
    def record(_session: Session, job: Job) -> None:
        job.state, job.error = "failed", Problem(kind="machine", message=message)

    advance(service, job_id, record)


def find_job(session: Session, job_id: str) -> Job:
    if not job_id.isprintable() or (job := session.get(Job, job_id)) is None:
        raise UnknownJobError(job_id)
    return job


def files_of(session: Session, job_id: str) -> dict[str, bytes]:
    return {file.name: file.content for file in session.scalars(select(JobFile).where(JobFile.job_id == job_id))}


def folder_of(session: Session, job_id: str, in_their_place: Sequence[str] = ()) -> dict[str, bytes]:
    """What a run starts with: the job's files and its source, or else some of its artifacts."""
    wanted = select(Artifact).where(Artifact.job_id == job_id, Artifact.name.in_(in_their_place or [SOURCE_ARCHIVE]))
    made = {artifact.name: artifact.content for artifact in session.scalars(wanted)}
    return made if in_their_place else made | files_of(session, job_id)
