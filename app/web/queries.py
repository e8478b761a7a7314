"""What the pages show beyond a job's result."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, LargeBinary, Row, bindparam, func, literal, select
from sqlalchemy.orm import Session, load_only

from app.db.models import OPEN_TASKS, Job, Node, ProjectRefs, TaskRecord, Token, now
from app.jobs.service import Service, serving
from app.model.result import OPEN_STATES, JobSummary, Wait
from app.queue.waiting import Workload
from app.report.sentences import waiting_for
from app.report.tasks import title_of

_QUEUE_SHOWN = 100
_HASH_BYTES = 20
_ORIGIN = select(Job.token_id, Job.local_repo).where(Job.id == bindparam("job"))
_ALIKE = (
    select(Job.id, Job.title)
    .where(Job.commit == bindparam("culprit"), Job.id != bindparam("job"))
    .order_by(Job.created_at.desc())
    .limit(5)
)


class Extras(NamedTuple):
    submitter_id: int | None
    is_local: bool
    positions: dict[str, int]
    """In the range, of the commits that are being built or run."""
    alike: Sequence[Row[str, str]]
    """Other jobs with the same culprit."""


class Queued(NamedTuple):
    job: Job
    submitter: str | None
    working: bool
    wait: Wait | None

    @property
    def status(self) -> str:
        return "Running" if self.working else "Waiting" if self.wait else "Starting"

    @property
    def waiting_for(self) -> str | None:
        return waiting_for(self.wait)


class Doing(NamedTuple):
    record: TaskRecord
    step: str
    job_title: str


class Tile(NamedTuple):
    node: Node
    doing: list[Doing]
    is_silent: bool


class Fleet(NamedTuple):
    nodes: list[Tile]
    gpus_in_service: int
    open_jobs: int
    queue: list[Queued]


def fleet(service: Service) -> Fleet:
    is_open = Job.state.in_(OPEN_STATES)
    work = select(TaskRecord, Job.title).join(Job).where(TaskRecord.state == "running")
    silent_since = now() - 2 * service.announcing_pause
    with service.db.read() as session:
        nodes = service.live_nodes(session)
        doing = [Doing(record, title_of(record.task), title) for record, title in session.execute(work)]
        return Fleet(
            nodes=[Tile(n, [d for d in doing if d.record.node == n.id], n.seen_at < silent_since) for n in nodes],
            gpus_in_service=len({gpu.id for node in nodes for gpu in node.equipment.gpus if not gpu.fault}),
            queue=sorted(_queued(session, is_open, nodes), key=_turn),
            open_jobs=session.scalar(select(func.count()).where(is_open)) or 0,
        )


def _turn(queued: Queued) -> tuple[bool, float]:
    return bool(queued.wait), (queued.wait and queued.wait.place) or float("inf")


def open_among(service: Service, jobs: Sequence[JobSummary]) -> dict[str, Queued]:
    if not (ids := [job.id for job in jobs if job.state in OPEN_STATES]):
        return {}
    with service.db.read() as session:
        return {queued.job.id: queued for queued in _queued(session, Job.id.in_(ids), service.live_nodes(session))}


def _queued(session: Session, which: ColumnElement[bool], nodes: Sequence[Node]) -> list[Queued]:
    shown = load_only(Job.title, Job.created_at, Job.spec, Job.owner, Job.progress)
    oldest = select(Job, Token.name).outerjoin(Token).options(shown).where(which).order_by(Job.created_at)
    jobs = session.execute(oldest.limit(_QUEUE_SHOWN)).all()
    of_jobs = TaskRecord.state.in_(OPEN_TASKS), TaskRecord.job_id.in_([job.id for job, _ in jobs])
    records = session.scalars(select(TaskRecord).where(*of_jobs).order_by(TaskRecord.id)).all()
    workloads = {job.owner: Workload(session, job.owner, serving(job.owner, nodes)) for job, _ in jobs}
    at_work = {record.job_id for record in records if record.state == "running"}
    return [
        Queued(
            job, name, job.id in at_work, workloads[job.owner].why_waiting([r for r in records if r.job_id == job.id])
        )
        for job, name in jobs
    ]


def known_revisions(service: Service) -> dict[str, list[str]]:
    """By project."""
    with service.db.read() as session:
        known = {refs.project: refs.names for refs in session.scalars(select(ProjectRefs))}
    return {project: known.get(project, []) for project in service.config.project_names}


def known_gpus(service: Service) -> list[str]:
    with service.db.read() as session:
        present = {gpu.architecture for node in service.live_nodes(session) for gpu in node.equipment.gpus}
    return [*sorted(present), "nvidia", "amd"]


def jobs_per_culprit(service: Service, jobs: Sequence[JobSummary]) -> dict[str | None, int]:
    query = select(Job.commit, func.count()).where(Job.commit.in_({job.commit for job in jobs if job.commit}))
    with service.db.read() as session:
        return dict(session.execute(query.group_by(Job.commit)).all())


def job_extras(service: Service, job_id: str, running: Sequence[str], culprit: str | None) -> Extras:
    # The database searches the packed list of commits, which can be megabytes long.
    find = func.instr if service.db.embedded else func.pg_catalog.position
    offsets = [find(Job.commits, literal(bytes.fromhex(commit), LargeBinary)) for commit in running]
    with service.db.read() as session:
        row = session.execute(_ORIGIN.add_columns(*offsets) if offsets else _ORIGIN, {"job": job_id}).one()
        alike = session.execute(_ALIKE, {"job": job_id, "culprit": culprit}).all() if culprit else []
    positions = {commit: (offset - 1) // _HASH_BYTES for commit, offset in zip(running, row[2:], strict=True) if offset}
    return Extras(row.token_id, row.local_repo is not None, positions, alike)
