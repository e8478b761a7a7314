"""A worker claims a task under a lease, renews it, and may report only while it still holds."""

import secrets
from contextlib import suppress
from datetime import timedelta
from itertools import takewhile

from sqlalchemy import select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.builds.records import count_attempts, recipe_for
from app.db.models import OPEN_TASKS, Job, LogChunk, Node, TaskRecord, now
from app.jobs.follow_ups import publish
from app.jobs.recording import record_outcome
from app.jobs.service import Service, serving
from app.jobs.transition import advance, contained
from app.model.nodes import SPARE
from app.model.usage import Usage
from app.planner.tasks import BuildTarget
from app.queue.fairness import Offer, nodes_for
from app.queue.outcomes import Assignment, Failed, HandedBack, Lease, Outcome, Reduced
from app.queue.waiting import Workload


def claim(service: Service, node: Node, head_start: timedelta = timedelta()) -> Assignment | None:
    """An idle node with a nearer workspace gets the `head_start` on a build, and no more: it may be dead."""
    with service.db.read() as session:
        workload = _workload(service, session, node)
        mine = [offer for offer in workload.queue if node.id in offer.takers]
        if node.store.startswith(SPARE):  # nobody else would find what it builds ahead
            mine = [offer for offer in mine if not offer.is_ahead]
        mine = [offer for offer in mine if not _is_left_to_a_warmer_node(workload, offer, node.id, head_start)]
    for offer in mine:
        # The error means that another node has just started the same build.
        with contained(service, offer.record.job_id), suppress(IntegrityError):
            if assignment := _take(service, node, offer.record):
                if isinstance(assignment.task, BuildTarget):  # others may have left more than one build to this node
                    service.wake_workers()
                return assignment
    return None


def must_give_way(service: Service, node: Node) -> bool:
    """For a node that builds ahead: whether a real job waits for it, and no idle node can do that task."""
    with service.db.read() as session:
        workload = _workload(service, session, node)
        wanted = (offer for offer in workload.queue if not offer.is_ahead and node.id in offer.takers)
        return any(workload.are_busy(offer.takers) for offer in wanted)


def is_wanted(service: Service, node: Node) -> bool:
    """For a node that is busy with no task: whether one waits that it could take."""
    with service.db.read() as session:
        return any(node.id in offer.takers for offer in _workload(service, session, node).queue)


def has_work(service: Service, node: Node) -> bool:
    """Whether it holds a task, or a real job has one that it could take, now or after a pause."""
    open_tasks = select(TaskRecord, Job.coverage.is_(None)).join(Job).where(TaskRecord.state.in_(OPEN_TASKS))
    with service.db.read() as session:
        nodes = _workload(service, session, node).nodes
        return any(
            record.node == node.id if record.state == "running" else is_real and node.id in nodes_for(record, nodes)
            for record, is_real in session.execute(open_tasks.where(Job.owner.is_(None)))
        )


def _workload(service: Service, session: Session, node: Node) -> Workload:
    owner, others = node.id if node.private else None, service.live_nodes(session)
    return Workload(session, owner, serving(owner, [node, *(other for other in others if other.id != node.id)]))


def _is_left_to_a_warmer_node(workload: Workload, offer: Offer, node: str, head_start: timedelta) -> bool:
    task = offer.record.task
    if not isinstance(task, BuildTarget) or offer.record.not_before < now() - head_start:
        return False
    return not workload.are_busy(offer.takers.intersection(takewhile(node.__ne__, task.warm)))


def _take(service: Service, node: Node, offered: TaskRecord) -> Assignment | None:
    with service.db.write() as session:
        job = session.get_one(Job, offered.job_id, with_for_update={"key_share": True})
        record = session.get_one(TaskRecord, offered.id)
        if (record.state, record.task) != ("pending", offered.task):  # it may have been planned anew
            return None
        if not _was_built_meanwhile(session, job, record):
            lease = Lease(job.id, record.id, secrets.token_hex(16))
            record.state, record.node, record.started_at = "running", node.id, now()
            record.attempts, record.fault, record.note = record.attempts + 1, None, None
            record.lease_token, record.lease_expires = lease.token, now() + service.lease
            job.state, job.started_at, job.version = "running", job.started_at or now(), job.version + 1
            usage = setup.usage if (setup := job.setups.get(job.spec.reproducer.key)) else Usage()
            return Assignment(lease, record.task, job.spec, job.local_repo, job.ends, job.recipe, job.coverage, usage)
    advance(service, offered.job_id)
    return None


def _was_built_meanwhile(session: Session, job: Job, record: TaskRecord) -> bool:
    if not (isinstance(record.task, BuildTarget) and job.recipe):
        return False
    return count_attempts(session, recipe_for(job, record.task), record.task.target) > record.known_attempts


def renew(service: Service, lease: Lease, log: str = "", note: str | None = None) -> bool:
    """Extend the lease and store new output. False means stop: the task was cancelled or given to another."""
    with service.db.write() as session:
        if log:  # the job before its task, as in every other transaction
            session.execute(update(Job).where(Job.id == lease.job_id).values(version=Job.version + 1))
        record = session.get(TaskRecord, lease.task_id, with_for_update={"key_share": True})
        if not record or record.lease_token != lease.token:
            return False
        _discount_pause(record)
        record.lease_expires, record.note = now() + service.lease, note
        if log:
            session.add(LogChunk(work_id=lease.task_id, text=log))
    return True


def _discount_pause(record: TaskRecord) -> None:
    """Time without a heartbeat, as in a laptop's sleep, was no work, and must not spend the job's budget."""
    if record.started_at and record.lease_expires and (pause := now() - record.lease_expires) > timedelta():
        record.started_at, record.lease_expires = record.started_at + pause, now()


def keep(service: Service, lease: Lease, so_far: Reduced) -> None:
    """Stores a task's best result while it goes on, since a cancelled task can report nothing."""
    with service.db.write() as session:
        job = session.get_one(Job, lease.job_id, with_for_update={"key_share": True})
        if session.get_one(TaskRecord, lease.task_id).lease_token == lease.token:
            publish(session, job, so_far.reduction, so_far.files)


def report(service: Service, lease: Lease, outcome: Outcome, log: str = "", warning: str | None = None) -> None:
    def event(session: Session, job: Job) -> None:
        record = session.get_one(TaskRecord, lease.task_id)
        if record.lease_token == lease.token:
            if log:
                session.add(LogChunk(work_id=record.id, text=log))
            _discount_pause(record)
            record_outcome(service, session, job, record, outcome)
            if warning and record.fault in (None, "build_lost"):
                record.note = warning

    advance(service, lease.job_id, event)


def hand_back(service: Service, node: str) -> None:
    """All that the node holds. What it reports of that afterwards does not count."""
    with service.db.read() as session:
        held = session.scalars(select(TaskRecord).filter_by(node=node, state="running")).all()
    for record in held:
        report(service, Lease(record.job_id, record.id, str(record.lease_token)), HandedBack())


def expire(service: Service, job_id: str, task_id: int) -> None:
    def event(session: Session, job: Job) -> None:
        record = session.get_one(TaskRecord, task_id, with_for_update=True)
        if record.state == "running" and record.lease_expires and record.lease_expires < now():
            message = f"The worker {record.node} stopped answering; read its log, and check its memory."
            session.add(LogChunk(work_id=record.id, text=f"\n{message}\n"))  # the next attempt replaces its note
            _discount_pause(record)
            record_outcome(service, session, job, record, Failed("machine", message))

    advance(service, job_id, event)
