"""Reading jobs for display."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import JSON, String, bindparam, func, select, type_coerce
from sqlalchemy.orm import Session

from app.db.models import Artifact, Job, JobFile, LogChunk, Outbox, TaskRecord, Token, now
from app.errors import NotFoundError
from app.jobs.service import Service
from app.jobs.snapshots import cost_of
from app.jobs.submission import UnknownJobError, find_job
from app.model.history import Carried, unpack
from app.model.result import OPEN_STATES, Delivery, FollowUp, JobResult, WorkStep
from app.model.value import Value
from app.planner.tasks import BuildTarget, OnToolchain
from app.queue.waiting import Workload
from app.report.sentences import waiting_for
from app.report.tasks import subject_of, title_of


class LogPiece(Value):
    id: int
    step: int
    text: str


# Built once: putting a statement together costs more than running it.
_OF_JOB = bindparam("job", type_=String)
_FILE_NAMES = select(func.aggregate_strings(JobFile.name, "\n")).where(JobFile.job_id == _OF_JOB).scalar_subquery()
_UNSHOWN = (
    "ends",
    "setups",
    "recipe",
    "commits",
    "merges",
    "hints",
    "described",
    "untried_spec",
    "words",
    "candidates",
)
_SUBMITTER = select(Token.name).where(Token.id == Job.__table__.c.token_id).scalar_subquery()
_CARRIED = type_coerce(Job.__table__.c.ends, JSON)["carried"]
_JOB = select(
    *(c for c in Job.__table__.c if c.name not in _UNSHOWN),
    _FILE_NAMES.label("files"),
    _SUBMITTER.label("submitter"),
    _CARRIED.label("carried"),
).where(Job.__table__.c.id == _OF_JOB)
_TASKS = select(TaskRecord.__table__).where(TaskRecord.__table__.c.job_id == _OF_JOB).order_by("id")
_OUTBOX = select(Outbox).where(Outbox.job_id == _OF_JOB).order_by(Outbox.id)


def job_result(service: Service, job_id: str, *, brief: bool = False) -> JobResult:
    job = _brief_result(service, job_id)
    return job if brief else in_full(service, job)


def in_full(service: Service, job: JobResult) -> JobResult:
    """With the candidates that a brief result leaves out."""
    if not (end := job.conclusion) or len(end.candidates) == end.candidate_count:
        return job
    with service.db.read() as session:
        stored, packed = session.execute(select(Job.conclusion, Job.candidates).where(Job.id == job.id)).one()
    whole = end.model_copy(update={"candidates": tuple(unpack(packed))}) if packed else stored
    return job.model_copy(update={"conclusion": whole})


def _brief_result(service: Service, job_id: str) -> JobResult:
    with service.db.read() as session:
        job: Any = session.execute(_JOB, {"job": job_id}).first() if job_id.isprintable() else None
        if job is None:
            raise UnknownJobError(job_id)
        records: Sequence[Any] = session.execute(_TASKS, {"job": job_id}).all()
        outbox = session.scalars(_OUTBOX, {"job": job_id}) if job.notify else ()
        wait = None
        if job.state in OPEN_STATES:
            wait = Workload.of(service, session, job.owner, service.live_nodes(session)).why_waiting(records)
        return JobResult(
            id=job.id,
            title=job.title,
            state=job.state,
            version=job.version,
            url=service.settings.url and f"{service.settings.url.rstrip('/')}/jobs/{job.id}",
            created_at=job.created_at,
            finished_at=job.finished_at,
            submitter=job.submitter,
            continues=job.continues,
            spec=job.spec,
            trial=job.trial,
            files=tuple(sorted(job.files.split("\n"))) if job.files else (),
            conclusion=job.conclusion and job.conclusion.brief,
            explanation=job.explanation,
            reduction=job.reduction,
            one_file=job.one_file,
            follow_ups=tuple(_follow_up(session, later) for later in job.follow_ups),
            error=job.error,
            wait=wait,
            waiting_for=waiting_for(wait),
            placement=job.placement,
            progress=job.progress,
            releases=job.releases,
            steps=tuple(_step(record) for record in records if record.started_at or record.state == "pending"),
            cost=cost_of(session, job, records, Carried.model_validate(job.carried or {})),
            deliveries=tuple(Delivery(channel=row.channel, state=row.state, error=row.error) for row in outbox),
        )


def read_logs(
    service: Service, job_id: str, *, step: int | None = None, after: int = 0, limit: int | None = None
) -> list[LogPiece]:
    query = (
        select(LogChunk.id, LogChunk.work_id, LogChunk.text)
        .join(TaskRecord)
        .where(TaskRecord.job_id == job_id, LogChunk.id > after)
        .order_by(LogChunk.id)
        .limit(limit)
    )
    with service.db.read() as session:
        find_job(session, job_id)
        rows = session.execute(query if step is None else query.where(TaskRecord.id == step))
        return [LogPiece(id=row.id, step=row.work_id, text=row.text) for row in rows]


def job_file(service: Service, job_id: str, name: str) -> bytes:
    with service.db.read() as session:
        find_job(session, job_id)
        if not name.isprintable() or (file := session.get(JobFile, (job_id, name))) is None:
            raise NotFoundError(f"Job {job_id} has no file {name[:255]!r}; check the name.")
        return file.content


def artifact(service: Service, job_id: str, name: str) -> bytes:
    with service.db.read() as session:
        find_job(session, job_id)
        if not name.isprintable() or (made := session.get(Artifact, (job_id, name))) is None:
            raise NotFoundError(f"Job {job_id} has made no {name[:255]!r}; see its 'explanation' and 'reduction'.")
        return made.content


def _follow_up(session: Session, job_id: str) -> FollowUp:
    spec, state = session.execute(select(Job.spec, Job.state).where(Job.id == job_id)).one()
    return FollowUp(id=job_id, only=spec.only, state=state)


def _step(record: TaskRecord) -> WorkStep:
    task, end = record.task, record.finished_at or now()
    return WorkStep(
        id=record.id,
        kind=task.kind,
        subject=subject_of(task),
        target=task.target if isinstance(task, BuildTarget | OnToolchain) else None,
        title=title_of(task),
        state=record.state,
        node=record.node,
        attempts=record.attempts,
        started_at=record.started_at,
        seconds=round((end - record.started_at).total_seconds(), 2) if record.started_at else None,
        cpu_seconds=record.cpu_seconds,
        cache_hits=record.cache_hits,
        cache_misses=record.cache_misses,
        note=record.note,
        fault=record.fault,
    )
