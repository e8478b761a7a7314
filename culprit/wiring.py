"""Puts the service's parts together for a command."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sqlalchemy.exc import DBAPIError

from app.errors import MachineError
from app.jobs.service import Service
from app.settings import load_settings
from culprit.terminal import say


@contextmanager
def open_service(*, migrate: bool = False) -> Iterator[Service]:
    try:
        service = Service(load_settings())
        service.db.migrate() if migrate else service.db.ensure_current()
        yield service
    except DBAPIError as error:
        cause = str(error.orig).splitlines()[0]
        raise MachineError(f"The database failed ({cause}); check CULPRIT_DATABASE_URL and the disk.") from None


def drain_on_signal(drain: Callable[[], object], stop: Callable[[], object]) -> None:
    """On SIGUSR1, drain and then stop. A thread does it, so that SIGTERM can still cut it short."""

    def drain_and_stop() -> None:
        say("Draining: the current step is the last.")
        drain()
        stop()

    def handle(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_IGN)
        threading.Thread(target=drain_and_stop, daemon=True).start()

    signal.signal(signal.SIGUSR1, handle)


def stop_on_signals() -> threading.Event:
    """The first Ctrl-C or SIGTERM sets the event; a second one ends the process."""
    stop = threading.Event()

    def handle(number: int, _frame: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle)
    return stop
