"""Building ahead is a hidden job for each configuration, started anew every hour."""

import hashlib
from contextlib import suppress

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.db.models import Job, TaskRecord, now
from app.jobs.service import Service
from app.model.result import OPEN_STATES
from app.model.spec import JobSpec
from app.planner.ahead import Grid
from app.planner.tasks import ResolveRevisions


def start_passes(service: Service) -> None:
    """Safe to call from any number of workers at once."""
    first = ResolveRevisions()
    for ahead in service.config.builds.ahead:
        name = f"ahead:{hashlib.sha256(ahead.model_dump_json().encode()).hexdigest()[:16]}:"
        job = Job(
            title=f"Build ahead for {ahead.command[:100]}",
            project=ahead.project,
            spec=JobSpec(project=ahead.project, command=ahead.command, build=ahead.build),
            grid=Grid(commits=ahead.commits, every=ahead.every),
            idempotency_key=f"{name}{now():%Y-%m-%dT%H}",
        )
        with suppress(IntegrityError), service.db.write() as session:
            if not session.scalar(
                select(Job.id).where(Job.state.in_(OPEN_STATES), Job.idempotency_key.startswith(name))
            ):
                session.add(job)
                session.flush()
                session.add(TaskRecord(job_id=job.id, task=first, kind=first.kind))
    service.wake_workers()


def cost_so_far(session: Session) -> tuple[int, float]:
    """The builds and their CPU seconds."""
    query = (
        select(func.count(TaskRecord.cpu_seconds), func.sum(TaskRecord.cpu_seconds))
        .join(Job)
        .where(Job.grid.is_not(None))
    )
    builds, seconds = session.execute(query).one()
    return builds, seconds or 0.0
