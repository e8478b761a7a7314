"""What the pages show beyond a job's result."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, LargeBinary, Row, bindparam, func, literal, select
from sqlalchemy.orm import Session, load_only

from app.db.models import OPEN_TASKS, Job, Node, ProjectRefs, TaskRecord, Token
from app.jobs.service import Service
from app.model.builds.recipe import Recipe
from app.model.history import Ends
from app.model.result import OPEN_STATES, JobSummary, Wait
from app.queue.waiting import Workload
from app.report.sentences import waiting_for
from app.report.tasks import title_of

_QUEUE_SHOWN = 100
_HASH_BYTES = 20
_ORIGIN = select(Job.local_repo, Job.ends, Job.recipe).where(Job.id == bindparam("job"))
_ALIKE = (
    select(Job.id, Job.title)
    .where(Job.commit == bindparam("culprit"), Job.id != bindparam("job"))
    .order_by(Job.created_at.desc())
    .limit(5)
)


class Extras(NamedTuple):
    is_local: bool
    ends: Ends | None
    recipe: Recipe | None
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
    with service.db.read() as session:
        nodes = service.live_nodes(session)
        doing = [Doing(record, title_of(record.task), title) for record, title in session.execute(work)]
        # Of a long queue, the jobs at work and those next in turn, which need not be the oldest.
        due = Workload.of(service, session, None, nodes).queue
        ahead = dict.fromkeys([*(each.record.job_id for each in doing), *(offer.record.job_id for offer in due)])
        queue = _queued(service, session, is_open, nodes, first=[*ahead][:_QUEUE_SHOWN])
        return Fleet(
            nodes=[Tile(n, [d for d in doing if d.record.node == n.id], service.is_silent(n)) for n in nodes],
            gpus_in_service=len({gpu.id for node in nodes for gpu in node.equipment.gpus if not gpu.fault}),
            queue=sorted(queue, key=_turn),
            open_jobs=session.scalar(select(func.count()).where(is_open)) or 0,
        )


def _turn(queued: Queued) -> tuple[bool, bool, float]:
    return not queued.working, bool(queued.wait), (queued.wait and queued.wait.place) or float("inf")


def open_among(service: Service, jobs: Sequence[JobSummary]) -> dict[str, Queued]:
    if not (ids := [job.id for job in jobs if job.state in OPEN_STATES]):
        return {}
    with service.db.read() as session:
        return {each.job.id: each for each in _queued(service, session, Job.id.in_(ids), service.live_nodes(session))}


def _queued(
    service: Service, session: Session, which: ColumnElement[bool], nodes: Sequence[Node], first: Sequence[str] = ()
) -> list[Queued]:
    shown = load_only(Job.title, Job.created_at, Job.spec, Job.owner, Job.progress)
    query = select(Job, Token.name).outerjoin(Token).options(shown).where(which)
    jobs = session.execute(query.order_by(Job.id.in_(first).desc(), Job.created_at).limit(_QUEUE_SHOWN)).all()
    of_jobs = TaskRecord.state.in_(OPEN_TASKS), TaskRecord.job_id.in_([job.id for job, _ in jobs])
    records = session.scalars(select(TaskRecord).where(*of_jobs).order_by(TaskRecord.id)).all()
    workloads = {job.owner: Workload.of(service, session, job.owner, nodes) for job, _ in jobs}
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
    positions = {commit: (offset - 1) // _HASH_BYTES for commit, offset in zip(running, row[3:], strict=True) if offset}
    return Extras(row.local_repo is not None, row.ends, row.recipe, positions, alike)
