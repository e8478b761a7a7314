"""Building ahead is a hidden job for each configuration, started anew every hour."""

import hashlib
from contextlib import suppress

from sqlalchemy import func, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.db.models import Job, TaskRecord, now
from app.jobs.service import Service
from app.jobs.transition import move_on
from app.model.result import OPEN_STATES
from app.model.spec import JobSpec
from app.planner.goals.build_ahead import Coverage


def start_passes(service: Service) -> None:
    """Safe to call from any number of workers at once."""
    for ahead in service.config.builds.ahead:
        name = f"ahead:{hashlib.sha256(ahead.model_dump_json().encode()).hexdigest()[:16]}:"
        job = Job(
            title=f"Build ahead for {ahead.command[:100]}",
            project=ahead.project,
            spec=JobSpec(project=ahead.project, command=ahead.command, build=ahead.build),
            coverage=Coverage(commits=ahead.commits, every=ahead.every, releases=ahead.releases),
            idempotency_key=f"{name}{now():%Y-%m-%dT%H}",
        )
        with suppress(IntegrityError), service.db.write() as session:
            if not session.scalar(
                select(Job.id).where(Job.state.in_(OPEN_STATES), Job.idempotency_key.startswith(name))
            ):
                session.add(job)
                session.flush()
                move_on(service, session, job)
    service.wake_workers()


def cost_so_far(session: Session) -> tuple[int, float]:
    """The builds and their CPU seconds."""
    query = (
        select(func.count(TaskRecord.cpu_seconds), func.sum(TaskRecord.cpu_seconds))
        .join(Job)
        .where(Job.coverage.is_not(None))
    )
    builds, seconds = session.execute(query).one()
    return builds, seconds or 0.0
