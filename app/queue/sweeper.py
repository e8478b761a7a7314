"""Makes good whatever was lost: messages, workers, and what only they could do."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import delete, exists, select
from sqlalchemy.orm import Session

from app.db.models import OPEN_TASKS, Job, Node, TaskRecord, now
from app.jobs.service import Service, serving
from app.jobs.submission import cancel, fail
from app.jobs.transition import advance
from app.model.result import OPEN_STATES
from app.planner.tasks import BuildTarget, OnToolchain, is_stranded
from app.queue.leases import expire
from app.queue.waiting import wait_for_node

LONGEST_WAIT_FOR_EQUIPMENT = timedelta(days=7)


def sweep(service: Service) -> None:
    """Safe to run in any number of processes at once."""
    with service.db.read() as session:
        nodes = service.live_nodes(session)
        ownerless = Job.owner.is_not(None) & Job.owner.not_in([node.id for node in nodes])
        abandoned = session.scalars(select(Job.id).where(Job.state.in_(OPEN_STATES), ownerless)).all()
        dead = (TaskRecord.state == "running") & (TaskRecord.lease_expires < now())
        dead_leases = session.execute(select(TaskRecord.job_id, TaskRecord.id).where(dead)).all()
        stranded, hopeless = _stuck(session, nodes)
        has_work = exists().where(TaskRecord.job_id == Job.id, TaskRecord.state.in_(OPEN_TASKS))
        idle = session.scalars(select(Job.id).where(Job.state.in_(OPEN_STATES), ~has_work)).all()
        long_dead = session.scalars(select(Node.id).where(Node.seen_at < now() - 10 * service.lease)).all()
    for job_id in abandoned:
        cancel(service, job_id)
    for job_id, task_id in dead_leases:
        expire(service, job_id, task_id)
    for job_id in (*stranded, *idle):
        advance(service, job_id)
    for job_id, lacking in hopeless.items():
        days = LONGEST_WAIT_FOR_EQUIPMENT.days
        fail(service, job_id, f"For {days} days no worker has had {lacking}; resume the job once one has.")
    if long_dead:
        with service.db.write() as session:
            session.execute(delete(Node).where(Node.id.in_(long_dead)))
    for node in long_dead:
        service.broker.empty_queue(node)
    service.wake_workers()


def _stuck(session: Session, nodes: Sequence[Node]) -> tuple[set[str], dict[str, str]]:
    """The jobs that must be planned anew for the nodes that are left, and those that have waited too long."""
    stranded, hopeless = set[str](), dict[str, str]()
    pending = select(TaskRecord, Job.owner).join(Job).where(TaskRecord.state == "pending")
    for record, owner in session.execute(pending):
        task, own_nodes = record.task, serving(owner, nodes)
        if is_stranded(task, own_nodes):
            stranded.add(record.job_id)
        elif isinstance(task, BuildTarget | OnToolchain) and record.not_before < now() - LONGEST_WAIT_FOR_EQUIPMENT:
            wait = wait_for_node(task.on, own_nodes)
            hopeless |= {record.job_id: wait.detail} if wait and wait.kind == "equipment" else {}
    return stranded, hopeless
