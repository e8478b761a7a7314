"""Makes good whatever was lost: messages, workers and the builds that only they could reach."""

import logging
import threading
from collections.abc import Callable

from sqlalchemy import delete, select

from app.db.models import Job, Node, Work, now
from app.domain.result import OPEN_STATES
from app.jobs.leases import expire
from app.jobs.service import Service
from app.jobs.submission import cancel
from app.jobs.transition import advance

logger = logging.getLogger(__name__)


def sweep(service: Service) -> None:
    """Safe to run in any number of processes at once."""
    with service.db.read() as session:
        nodes = service.live_nodes(session)
        dead_leases = session.execute(
            select(Work.job_id, Work.id).where(Work.state == "running", Work.lease_expires < now())
        ).all()
        out_of_reach = Work.store.is_not(None) & Work.store.not_in({node.store for node in nodes})
        stranded = session.scalars(select(Work.job_id).where(Work.state == "pending", out_of_reach)).all()
        ownerless = Job.owner.is_not(None) & Job.owner.not_in([node.id for node in nodes])
        abandoned = session.scalars(select(Job.id).where(Job.state.in_(OPEN_STATES), ownerless)).all()
        long_dead = session.scalars(select(Node.id).where(Node.seen_at < now() - 10 * service.lease)).all()
    for job_id in abandoned:
        cancel(service, job_id)
    for job_id, work_id in dead_leases:
        expire(service, job_id, work_id)
    for job_id in stranded:
        advance(service, job_id)
    if long_dead:
        with service.db.write() as session:
            session.execute(delete(Node).where(Node.id.in_(long_dead)))
    service.wake_workers()


def every(seconds: float, chore: Callable[[], object], stop: threading.Event) -> threading.Thread:
    """Do a chore in the background until told to stop. It outlives faults, such as a database restart."""

    def repeat() -> None:
        while not stop.wait(seconds):
            try:
                chore()
            except Exception:
                logger.exception("A background chore failed, and will be tried again")

    thread = threading.Thread(target=repeat, daemon=True)
    thread.start()
    return thread
