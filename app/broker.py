"""Celery's one job here: to wake idle workers at once. Each worker has a queue, and a message carries nothing."""

import logging
from collections.abc import Callable, Iterable
from contextlib import suppress
from json import JSONDecodeError

from celery import Celery
from kombu import Queue
from kombu.exceptions import KombuError
from kombu.transport import filesystem

from app.errors import InputError, MachineError
from app.settings import Settings

WAKE_TASK = "culprit.wake"
_ON_DISK = "filesystem://localhost"  # kombu warns of a URL without a host
logger = logging.getLogger(__name__)


class Broker:
    def __init__(self, settings: Settings) -> None:
        self.celery = _celery(settings)

    def wake(self, nodes: Iterable[str]) -> None:
        """If a message is lost, its worker looks a little later."""
        try:
            for node in nodes:
                self.celery.send_task(WAKE_TASK, queue=node, retry=False, ignore_result=True)
        except (KombuError, OSError) as error:
            logger.warning("The broker took no message: %s", error)

    def listen(self, node: str, on_wake: Callable[[], object]) -> None:
        """Blocks until `stop_listening`."""
        from celery.worker import WorkController  # only workers pay for this import

        @self.celery.task(name=WAKE_TASK, shared=False)
        def wake() -> None:
            on_wake()

        self.celery.set_current()
        quiet = {"without_mingle": True, "without_gossip": True, "without_heartbeat": True}
        WorkController(app=self.celery, hostname=node, pool="solo", concurrency=1, queues=[node], **quiet).start()

    def stop_listening(self) -> None:
        from celery.worker import state

        state.should_stop = 0  # type: ignore[assignment]

    def empty_queue(self, node: str) -> None:
        with suppress(KombuError, OSError), self.celery.connection_for_write() as connection:
            Queue(node).bind(connection.default_channel).purge()

    def reach(self) -> str:
        """Returns the transport's name."""
        try:
            with self.celery.connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
                return str(connection.transport_cls)
        except (KombuError, OSError) as error:
            cause = str(error).rstrip(".")
            raise MachineError(f"The broker cannot be reached ({cause}); check CULPRIT_BROKER_URL.") from None


class FolderTransport(filesystem.Transport):
    # kombu creates a file before it writes it, so a reader can find it empty. That may cost a message, not a worker.
    connection_errors = (*filesystem.Transport.connection_errors, JSONDecodeError)


def _celery(settings: Settings) -> Celery:
    url = settings.broker_url.get_secret_value() if settings.broker_url else _ON_DISK
    options: dict[str, object] = {"socket_timeout": 5, "socket_connect_timeout": 5, "max_retries": 0}
    if url == _ON_DISK:
        folder = settings.home / "broker"
        folder.mkdir(exist_ok=True)
        options = dict.fromkeys(("data_folder_in", "data_folder_out"), str(folder))
        # With Postgres, the folder may be on a cluster's file server, which all workers would ask 20 times a second.
        pause = 0.5 if settings.database_url else 0.05
        options |= {"control_folder": str(folder / "control"), "polling_interval": pause}
    elif not url.startswith(("redis://", "rediss://", "redis+socket://")):
        raise InputError("CULPRIT_BROKER_URL is wrong; write it as redis://host:6379/0.")
    celery = Celery("culprit", broker=url, set_as_current=False)
    celery.conf.update(
        broker_transport=f"{__name__}:FolderTransport" if url == _ON_DISK else None,
        broker_transport_options=options,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        task_ignore_result=True,
        worker_enable_remote_control=False,
    )
    return celery
