"""A worker: whenever it is woken, it works until the database has nothing more for it."""

import contextlib
import logging
import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from types import TracebackType
from typing import Self

from sqlalchemy import delete
from sqlalchemy.exc import OperationalError

from app.builds.ahead import start_passes
from app.db.models import Node, now
from app.errors import CulpritError
from app.jobs.service import Service
from app.model.nodes import NodeInfo
from app.periodic import every
from app.planner.tasks import BuildTarget
from app.queue import leases
from app.queue.outcomes import Assignment, BuildEnded, Failed, HandedBack, Outcome
from app.queue.sweeper import sweep
from app.report.tasks import title_of
from workers.building.checks import Checks
from workers.building.identity import build_tools
from workers.context import StoppedError, TaskContext
from workers.gpus.pool import GpuPool
from workers.history.repository import require_git
from workers.housekeeping import tidy
from workers.packages.host import Host, is_full
from workers.run.process import SIGNAL_SPREAD_SECONDS
from workers.store.room import make_room
from workers.store.stores import Stores
from workers.tasks.handlers import Handlers

_TIDY_SECONDS = 600
_WIND_DOWN_SECONDS = 1.5  # a scheduler may kill it two seconds after asking it to stop
logger = logging.getLogger(__name__)


class Worker:
    """Works in background threads for as long as it is entered. A private one takes only the jobs that it owns."""

    def __init__(
        self, service: Service, host: Host, *, private: bool = False, echo: Callable[[str], object] | None = None
    ) -> None:
        if not private:  # its job may need no clone
            require_git()
        self.id = f"{socket.gethostname()}-{secrets.token_hex(3)}"
        self._service, self._host, self._stores = service, host, Stores(service, host)
        self._pool = GpuPool(service.settings, host)
        self._private, self._echo, self._build_tools = private, echo, build_tools()
        self._checks = Checks(self._stores.configured, self._build_tools)
        self._idle_since = time.monotonic()
        self._draining = False
        self._stopping = threading.Event()
        self._busy = threading.Lock()
        self._context = TaskContext()
        self._swept_at = now()
        self._beat_seconds = min(service.settings.lease_seconds / 4, 1)
        self._consumer = threading.Thread(target=service.broker.listen, args=(self.id, self._work), daemon=True)

    def __enter__(self) -> Self:
        if self._stores.trouble and not self._private:  # a job's own steps tell its user
            logger.warning("%s", self._stores.trouble)
        self._announce()
        self._consumer.start()
        pause = self._service.announcing_pause.total_seconds()
        self._timers = [
            every(pause, self._announce, self._stopping),
            every(pause, self._work, self._stopping),  # even if every message is lost
            every(min(self._service.settings.lease_seconds, 60), self._pool.recheck, self._stopping),
            every(pause, self._keep_room, self._stopping),
            every(2 * self._beat_seconds, self._sweep, self._stopping),
        ]
        # Not waited for at the end: removing a workspace takes a while, and can be cut short.
        every(_TIDY_SECONDS, lambda: tidy(self._service, self._host, self._stores), self._stopping, first=10)
        if not self._private:
            self._timers.append(every(60, lambda: start_passes(self._service), self._stopping, first=0))
            self._timers.append(every(pause, self._use_idle_time, self._stopping))
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        """Stop the running task and hand it back."""
        self.stop()
        self._service.broker.stop_listening()
        if self._busy.acquire(timeout=_WIND_DOWN_SECONDS):
            self._busy.release()
        else:  # another need not wait until it has put its workspace in order
            self._sign_off()
        for timer in self._timers:
            timer.join()
        with self._busy:
            self._sign_off()

    def stop(self) -> None:
        """From now on no task is taken, and no failure is believed."""
        self._stopping.set()
        self._context.stop.set()

    def _sign_off(self) -> None:
        with contextlib.suppress(OperationalError):
            leases.hand_back(self._service, self.id)
            with self._service.db.write() as session:
                session.execute(delete(Node).where(Node.id == self.id))
            self._service.broker.empty_queue(self.id)
            self._service.wake_workers()

    @property
    def alive(self) -> bool:
        return self._consumer.is_alive()

    @property
    def info(self) -> NodeInfo:
        return self._node.info

    def has_idled_for(self, seconds: float) -> bool:
        """And no task waits for it, as one does between two attempts."""
        if time.monotonic() - self._idle_since < seconds:
            return False
        with contextlib.suppress(OperationalError):
            return not leases.has_work(self._service, self._node)
        return True

    def drain(self) -> None:
        """Take no more work, and return once the running task is reported."""
        self._draining = True
        with contextlib.suppress(OperationalError):
            self._announce()
        with self._busy:
            logger.info("Worker %s is drained", self.id)

    @property
    def _node(self) -> Node:
        return Node(
            id=self.id,
            store=self._stores.current.id,
            private=self._private,
            equipment=self._pool.equipment,
            build_tools=self._build_tools,
            seen_at=now(),
            draining=self._draining,
        )

    def _announce(self) -> None:
        if self._context.is_stuck or self._stopping.is_set():  # the service is better off taking it for dead
            return
        with self._service.db.write() as session:
            session.merge(self._node)
        if health_file := self._service.settings.health_file:
            health_file.touch()

    def _sweep(self) -> None:
        # After Ctrl-Z or a laptop's sleep, it would take itself for dead.
        if now() - self._swept_at > self._service.lease * 0.75:
            self._announce()
        else:
            sweep(self._service)
        self._swept_at = now()

    def _work(self) -> None:
        with self._busy:
            while True:
                self._context = TaskContext(self._echo)
                if self._draining or self._stopping.is_set():
                    return
                if not (claimed := leases.claim(self._service, self._node, self._service.announcing_pause / 2)):
                    return
                self._idle_since = math.inf
                try:
                    self._report(claimed, outcome := self._perform(claimed, self._context))
                    if isinstance(outcome, BuildEnded):
                        self._stores.settle()
                finally:
                    self._idle_since = time.monotonic()

    def _keep_room(self) -> None:
        if is_full(self._host.home):
            logger.warning("The disk that holds %s is full, so cached files go", self._host.home)
            make_room(self._service.settings)

    def _use_idle_time(self) -> None:
        """To return to the configured store, and to check a stored build until a task waits."""
        with self._busy:
            is_idle = time.monotonic() - self._idle_since >= self._service.settings.lease_seconds
            if self._draining or self._stopping.is_set() or not is_idle:
                return
            if self._stores.trouble:
                self._stores.try_configured()
                self._announce()
            if self._stores.trouble or not self._checks.is_due:
                return
            self._context = context = TaskContext()

            def give_way() -> None:
                if self._draining or self._stopping.is_set() or leases.is_wanted(self._service, self._node):
                    context.stop.set()

            watcher = every(self._beat_seconds, give_way, done := threading.Event())
            try:
                self._checks.check_one(context)
            except StoppedError:
                pass
            except CulpritError as error:
                logger.warning("A stored build could not be checked. %s", error)
            finally:
                done.set()
                watcher.join()

    def _perform(self, assignment: Assignment, context: TaskContext) -> Outcome:
        service, lease = self._service, assignment.lease
        logger.info("Job %s: %s", lease.job_id, title_of(assignment.task), extra={"job": lease.job_id})

        def beat() -> None:
            if context.is_stuck or not leases.renew(service, lease, context.take_log(), context.last_line):
                context.stop.set()
            if (
                assignment.coverage
                and isinstance(assignment.task, BuildTarget)
                and leases.must_give_way(service, self._node)
            ):
                context.stop.set()  # ccache keeps what it has compiled

        done = threading.Event()
        heartbeat = every(self._beat_seconds, beat, done)
        try:
            handlers = Handlers(assignment, service, self.info, self._host, self._stores, self._pool, context)
            outcome = handlers.perform()
        finally:
            done.set()
            heartbeat.join()
        # The signal that stops the worker may have ended git, a compiler or the reproducer too.
        is_stored = isinstance(outcome, BuildEnded) and outcome.digest
        if not is_stored and self._stopping.wait(SIGNAL_SPREAD_SECONDS if isinstance(outcome, Failed) else 0):
            return HandedBack()
        return outcome

    def _report(self, assignment: Assignment, outcome: Outcome) -> None:
        """Hours of building should outlast a restart of the database."""
        log = self._context.take_log()
        while True:
            try:
                if isinstance(outcome, Failed) or self._stores.trouble:  # a GPU, or the store, may be out of service
                    self._announce()
                return leases.report(self._service, assignment.lease, outcome, log, self._context.warning)
            except OperationalError:
                if self._stopping.is_set():
                    return None
                logger.warning("The database is away; trying again")
                time.sleep(self._beat_seconds)
