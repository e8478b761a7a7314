"""What every part of a running service holds: its settings, its database and its broker."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from json import JSONDecodeError

from celery import Celery
from kombu.exceptions import KombuError
from kombu.transport import filesystem
from sqlalchemy import bindparam, exists, select
from sqlalchemy.orm import Session

from app.db.database import Database
from app.db.models import Node, Work, now
from app.errors import InputError
from app.settings import Settings

WAKE_TASK = "culprit.wake"
_LIVE_NODES = select(Node).where(Node.seen_at > bindparam("since")).order_by(Node.id)
_TO_WAKE = _LIVE_NODES.with_only_columns(Node.id).where(
    exists().where(Work.state == "pending", Work.not_before <= bindparam("now")),
    ~exists().where(Work.state == "running", Work.node == Node.id),
)
logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(parents=True, exist_ok=True)
        self.settings = settings
        self.config = settings.operator
        self.lease = timedelta(seconds=settings.lease_seconds)
        self.db = Database(settings)
        self.celery = _celery(settings)

    def live_nodes(self, session: Session) -> Sequence[Node]:
        return session.scalars(_LIVE_NODES, {"since": now() - self.lease}).all()

    def wake_workers(self) -> None:
        """Tell idle workers to look for work. If the message is lost, they look a little later."""
        with self.db.read() as session:
            idle = session.scalars(_TO_WAKE, {"now": now(), "since": now() - self.lease}).all()
        try:
            for node in idle:
                self.celery.send_task(WAKE_TASK, queue=node, retry=False, ignore_result=True)
        except (KombuError, OSError) as error:
            logger.warning("The broker took no message: %s", error)


class FolderTransport(filesystem.Transport):
    # kombu creates a file before it writes it, so a reader can find it empty. That may cost a message, not a worker.
    connection_errors = (*filesystem.Transport.connection_errors, JSONDecodeError)


def _celery(settings: Settings) -> Celery:
    url = settings.broker_url.get_secret_value() if settings.broker_url else "filesystem://"
    options: dict[str, object] = {"socket_timeout": 5, "socket_connect_timeout": 5, "max_retries": 0}
    if url == "filesystem://":
        folder = settings.home / "broker"
        folder.mkdir(exist_ok=True)
        options = dict.fromkeys(("data_folder_in", "data_folder_out"), str(folder))
        options |= {"control_folder": str(folder / "control"), "polling_interval": 0.05}
    elif not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InputError("CULPRIT_BROKER_URL is wrong; write it as redis://host:6379/0.")
    celery = Celery("culprit", broker=url, set_as_current=False)
    celery.conf.update(
        broker_transport=f"{__name__}:FolderTransport" if url == "filesystem://" else None,
        broker_transport_options=options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )
    return celery
