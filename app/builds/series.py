"""The record of the stores' series: which were used when, and what goes with one."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import delete, select, update
from sqlalchemy.orm import Session

from app.db.models import OPEN_TASKS, Build, Series, TaskRecord, now
from app.planner.tasks import OnToolchain


def mark_used(session: Session, name: str, at: datetime) -> None:
    session.execute(update(Series).where(Series.name == name, Series.used_at < at).values(used_at=at))


def least_used_first(session: Session) -> Sequence[Series]:
    return session.scalars(select(Series).where(~Series.is_remote).order_by(Series.used_at)).all()


def series_in_use(session: Session) -> set[str]:
    """Those with a build that is about to be run."""
    tasks = session.scalars(select(TaskRecord.task).where(TaskRecord.state.in_(OPEN_TASKS)))
    digests = {digest for task in tasks if isinstance(task, OnToolchain) for digest in task.digests}
    return {*filter(None, session.scalars(select(Build.series).where(Build.digest.in_(digests))))}


def drop_series(session: Session, names: Collection[str], *, evicted: bool = False) -> None:
    gone = update(Build).where(Build.series.in_(names)).values(store=None, series=None)
    session.execute(gone.values(evicted_at=now()) if evicted else gone)
    session.execute(delete(Series).where(Series.name.in_(names)))
