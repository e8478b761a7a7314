"""What every part of a running service holds: its settings, its database and its broker."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from app.broker import Broker
from app.db.database import Database
from app.db.models import Node, TaskRecord, now
from app.model.nodes import NodeInfo
from app.settings import Settings

_LIVE_NODES = select(Node).where(Node.seen_at > bindparam("since")).order_by(Node.id)
_TO_WAKE = _LIVE_NODES.with_only_columns(Node.id).where(
    exists().where(TaskRecord.state == "pending", TaskRecord.not_before <= bindparam("now")),
    ~exists().where(TaskRecord.state == "running", TaskRecord.node == Node.id),
)


class Service:
    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(parents=True, exist_ok=True)
        self.settings = settings
        self.config = settings.operator
        self.lease = timedelta(seconds=settings.lease_seconds)
        self.announcing_pause = min(self.lease / 4, timedelta(seconds=10))
        self.db = Database(settings)
        self.broker = Broker(settings)

    def live_nodes(self, session: Session) -> Sequence[Node]:
        return session.scalars(_LIVE_NODES, {"since": now() - self.lease}).all()

    def is_silent(self, node: Node) -> bool:
        """It has missed a heartbeat, and counts as live until a lease has passed."""
        return node.seen_at < now() - 2 * self.announcing_pause

    def nodes_for(self, session: Session, owner: str | None) -> list[NodeInfo]:
        return serving(owner, self.live_nodes(session))

    def wake_workers(self) -> None:
        """Tell idle workers to look for tasks."""
        with self.db.read() as session:
            idle = session.scalars(_TO_WAKE, {"now": now(), "since": now() - self.lease}).all()
        self.broker.wake(idle)


def serving(owner: str | None, nodes: Sequence[Node]) -> list[NodeInfo]:
    """The nodes that work for a job with that owner."""
    return [node.info for node in nodes if owner == (node.id if node.private else None)]
