"""Stopping and draining on a signal."""

import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue

from culprit.terminal import say


def stop_on_signals(stop: Callable[[], object]) -> None:
    """The first Ctrl-C or SIGTERM calls `stop`. A second Ctrl-C ends the process."""
    _once(signal.SIGINT, stop, afterwards=signal.SIG_DFL)
    _once(signal.SIGTERM, stop, afterwards=signal.SIG_IGN)  # at a time limit, Slurm sends two to what srun started


def drain_on_signal(drain: Callable[[], object], stop: Callable[[], object]) -> None:
    """On SIGUSR1, drain and then stop. SIGTERM can still cut it short."""

    def drain_and_stop() -> None:
        say("Draining: the current step is the last.")
        drain()
        stop()

    _once(signal.SIGUSR1, drain_and_stop, afterwards=signal.SIG_IGN)


def _once(number: signal.Signals, action: Callable[[], object], afterwards: signal.Handlers) -> None:
    """A handler may interrupt the holder of any lock, even an Event's, so it leaves the action to a thread."""
    arrived = SimpleQueue[None]()  # its `put` is safe in a handler

    def handle(_number: int, _frame: object) -> None:
        signal.signal(number, afterwards)
        arrived.put(None)

    def act() -> None:
        arrived.get()
        action()

    threading.Thread(target=act, daemon=True).start()
    signal.signal(number, handle)
