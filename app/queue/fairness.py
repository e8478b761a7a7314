"""The order in which pending tasks are served."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import Row, bindparam, select
from sqlalchemy.orm import Session

from app.db.models import Job, TaskRecord, now
from app.model.nodes import NodeInfo
from app.planner.tasks import takers

_LONG_KINDS = ("build", "reduce")
_REMEMBERED = timedelta(hours=1)
_MOST_REMEMBERED = 500
# Of each node's remembered time. Past it, a token's quick tasks wait their turn, or they could starve all builds.
_QUICK_SHARE = 1 / 4

_WORK = select(Job.token_id, TaskRecord.job_id, TaskRecord.kind, TaskRecord.started_at, TaskRecord.finished_at)
_WORK = _WORK.join(Job).where(Job.coverage.is_(None))
_RUNNING = _WORK.where(TaskRecord.state == "running")
_ENDED = _WORK.where(TaskRecord.finished_at > bindparam("since")).order_by(TaskRecord.finished_at.desc())
_BEING_BUILT = select(TaskRecord.build_key).where(TaskRecord.state == "running", TaskRecord.build_key.is_not(None))
_DUE = (
    select(TaskRecord, Job.token_id, Job.created_at, Job.coverage.is_not(None))
    .join(Job)
    .where(TaskRecord.state == "pending", TaskRecord.not_before <= bindparam("now"))
    .where(TaskRecord.build_key.is_(None) | TaskRecord.build_key.not_in(_BEING_BUILT))
)


class Offer(NamedTuple):
    record: TaskRecord
    is_ahead: bool
    """Of a job that only builds ahead."""
    takers: set[str]


def offers(session: Session, owner: str | None, nodes: Sequence[NodeInfo]) -> list[Offer]:
    """Quick tasks before long ones, then the token that has had the least, then its oldest job."""
    due = session.execute(_DUE.where(Job.owner == owner), {"now": now()}).all()
    running = session.execute(_RUNNING).all() if len(due) > 1 else []
    ended = _ended_lately(session) if len({token for _, token, _, _ in due}) > 1 else []
    seconds, quick_seconds = defaultdict[int | None, float](float), defaultdict[int | None, float](float)
    for token, _, kind, start, end in (*running, *ended):
        seconds[token] += (taken := ((end or now()) - start).total_seconds() if start else 0)
        if kind not in _LONG_KINDS:
            quick_seconds[token] += taken
    allowance = _REMEMBERED.total_seconds() * _QUICK_SHARE * len(nodes)
    of_token, of_job = Counter(row.token_id for row in running), Counter(row.job_id for row in running)

    def turn(row: Row[TaskRecord, int | None, datetime, bool]) -> tuple[object, ...]:
        record, token, created_at, is_ahead = row
        if record.kind not in _LONG_KINDS and quick_seconds[token] <= allowance:
            return is_ahead, False, seconds[token], created_at, record.id
        return is_ahead, True, of_token[token], seconds[token], of_job[record.job_id], created_at, record.id

    return [Offer(record, is_ahead, nodes_for(record, nodes)) for record, *_, is_ahead in sorted(due, key=turn)]


def _ended_lately(session: Session) -> Sequence[Row[int | None, str, str, datetime | None, datetime | None]]:
    return session.execute(_ENDED.limit(_MOST_REMEMBERED), {"since": now() - _REMEMBERED}).all()


def nodes_for(record: TaskRecord, nodes: Sequence[NodeInfo]) -> set[str]:
    """A node on which it has just failed leaves it to any other: a full disk would use up all the attempts."""
    able = {node.id for node in takers(record.task, nodes)}
    return (able - {record.node} if record.fault == "machine" else able) or able


def place_of(job_id: str, queue: Sequence[Offer]) -> int | None:
    """From 1, among the jobs that wait for the same nodes."""
    earlier: list[Offer] = []
    for offer in queue:
        if offer.record.job_id == job_id:
            return 1 + len({other.record.job_id for other in earlier if other.takers & offer.takers})
        earlier.append(offer)
    return None
