"""The worker process."""

import signal
import threading

from app.errors import MachineError
from culprit.logs import log_to_stderr
from culprit.terminal import say
from culprit.wiring import open_service, stop_on_signals
from workers.node import Worker
from workers.toolchains.host import Host


def run_worker(*, sandboxed: bool) -> None:
    draining = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: draining.set())
    with open_service() as service:
        log_to_stderr(service.settings)
        worker = Worker(service, Host.prepare(service.settings, say, sandboxed=sandboxed))
        stop = stop_on_signals()

        def drain() -> None:  # in a thread, so that SIGTERM can still cut it short
            draining.wait()
            say(f"Worker {worker.id} is draining.")
            worker.drain()
            stop.set()

        with worker:
            say(f"Worker {worker.id} is ready.")
            threading.Thread(target=drain, daemon=True).start()
            while not stop.wait(1):
                if not worker.alive:
                    raise MachineError("The worker stopped; check CULPRIT_BROKER_URL.")
