"""The failed builds that jobs remember for each other."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select

from app.db.models import Build, Job, now
from app.jobs.service import Service
from app.model.result import OPEN_STATES

_FAILED = Build.digest.is_(None)


def remembered(service: Service) -> Sequence[Build]:
    """Newest first."""
    with service.db.read() as session:
        return session.scalars(select(Build).where(_FAILED, ~_expired(service)).order_by(Build.id.desc())).all()


def forget(service: Service, failures: Sequence[Build]) -> None:
    with service.db.write() as session:
        for failure in failures:
            session.execute(delete(Build).where(Build.id == failure.id))


def forget_expired(service: Service) -> None:
    """An open job keeps its own, or it would build them for ever."""
    in_use = exists().where(Job.id == Build.job_id, Job.state.in_(OPEN_STATES))
    with service.db.write() as session:
        session.execute(delete(Build).where(_FAILED, _expired(service), ~in_use))


def _expired(service: Service) -> ColumnElement[bool]:
    return Build.created_at <= now() - timedelta(days=service.config.builds.failure_days)
