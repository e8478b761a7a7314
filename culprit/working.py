"""The worker process, and when it ends."""

import math
import time
from dataclasses import dataclass
from threading import Event
from typing import Self

import psutil

from app.errors import InputError, MachineError
from culprit.logs import log_to_stderr
from culprit.signals import drain_on_signal, stop_on_signals
from culprit.terminal import say
from culprit.wiring import open_service
from workers import allotment
from workers.node import Worker
from workers.packages.host import Host

_SECONDS_TO_LEAVE = 30
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Shift:
    idle_seconds: float
    ends_at: float
    """On the monotonic clock."""

    @classmethod
    def starting_now(cls, idle_seconds: float | None, minutes: float | None) -> Self:
        """Time counts from the start of the process, since imports from a shared file system are slow."""
        if minutes == 0 or any(math.isnan(given or 0) for given in (idle_seconds, minutes)):
            raise InputError("--time-limit must be a number above 0, and --idle-exit a number; or leave them out.")
        seconds, spent = 60 * (minutes or math.inf), time.time() - psutil.Process().create_time()
        ends_at = time.monotonic() - spent + seconds - min(_SECONDS_TO_LEAVE, seconds / 4)
        return cls(math.inf if idle_seconds is None else idle_seconds, ends_at)

    def why_over(self, worker: Worker) -> str | None:
        if time.monotonic() > self.ends_at:
            return "its time is nearly up"
        return "it has no work" if worker.has_idled_for(self.idle_seconds) else None


def run_worker(shift: Shift, *, sandboxed: bool) -> None:
    with open_service() as service:
        log_to_stderr(service.settings)
        worker, stopped = Worker(service, Host.prepare(service.settings, say, sandboxed=sandboxed)), Event()

        def stop() -> None:
            worker.stop()
            stopped.set()

        stop_on_signals(stop)
        drain_on_signal(worker.drain, stop)
        with worker:
            say(f"Worker {worker.id} is ready.")
            say(_means(worker))
            reason = None
            while not stopped.wait(_POLL_SECONDS) and not (reason := shift.why_over(worker)):
                if not worker.alive:
                    raise MachineError("The worker stopped; check CULPRIT_BROKER_URL.")
        say(f"Worker {worker.id} has left: {reason or 'it was told to'}.")


def _means(worker: Worker) -> str:
    memory = f"{given >> 20} MB" if (given := allotment.memory()) else "the machine's"
    cards = ", ".join(gpu.model for gpu in worker.info.equipment.gpus) or "none"
    return f"Cores: {allotment.cores()}. Memory: {memory}. GPUs: {cards}."
