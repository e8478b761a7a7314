"""A client for this machine's own jobs. It answers as `Client` does, and works on the jobs that it starts."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from threading import Event
from typing import TYPE_CHECKING, Any

from pydantic import TypeAdapter, ValidationError

from app.errors import InputError, MachineError
from app.jobs.exporting import export
from app.jobs.listing import Filter, list_jobs
from app.jobs.results import artifact, job_result, read_logs
from app.jobs.resuming import Changes, resume
from app.jobs.service import Service
from app.jobs.submission import Origin, cancel, fail, submit
from app.model.result import OPEN_STATES, JobResult
from app.model.submission import Submission
from app.model.value import explain
from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.report.sentences import lacks_equipment
from culprit.client import Json
from culprit.signals import stop_on_signals
from culprit.terminal import say

if TYPE_CHECKING:
    from workers.node import Worker

_POLL_SECONDS = 0.25
_DELIVERY_PATIENCE_SECONDS = 20


@dataclass
class Here:
    service: Service
    cleanup: ExitStack
    sandboxed: bool
    local_repo: str | None
    _worker: "Worker | None" = None
    _stop: Event = field(default_factory=Event)

    def submit(self, *, notify: bool = True, **fields: Any) -> Json:
        job = Submission.read(fields, "The job")
        return self.job(submit(self.service, job, self._origin(), notify=notify and not job.only))

    def resume(self, job_id: str, **changes: Any) -> Json:
        self.job(job_id, brief=True)  # before any tools are installed
        return self.job(resume(self.service, job_id, Changes.read(changes, "The changes"), self._origin()))

    def cancel(self, job_id: str, *, brief: bool = False) -> Json:
        cancel(self.service, job_id)
        return self.job(job_id, brief=brief)

    def job(self, job_id: str, *, brief: bool = False) -> Json:
        return job_result(self.service, job_id, brief=brief).model_dump(mode="json")

    def jobs(self, *, mine: bool = False, **filters: Any) -> Iterator[Json]:
        """All are the user's own."""
        try:
            wanted, after = (
                TypeAdapter(Filter).validate_python({n: v.strip().lower() for n, v in filters.items() if v}),
                "",
            )
        except ValidationError as error:
            raise InputError(explain(error.errors()[0])) from None
        while True:
            page = list_jobs(self.service, wanted, after)
            yield from (job.model_dump(mode="json") for job in page.jobs)
            if not (after := page.next or ""):
                return

    def artifact(self, job_id: str, name: str) -> bytes:
        return artifact(self.service, job_id, name)

    def export(self, job_id: str) -> bytes:
        return export(self.service, job_id)

    def logs(self, job_id: str, *, step: int | None = None, follow: bool = False) -> Iterator[Json]:
        after = 0
        for _ in self.watch(job_id, brief=True) if follow else [job_id]:
            for piece in read_logs(self.service, job_id, step=step, after=after):
                after = piece.id
                yield piece.model_dump()

    def wait(self, job_id: str, *, brief: bool = False) -> Json:
        return next(job for job in self.watch(job_id, brief=brief) if job["state"] not in OPEN_STATES)

    def watch(self, job_id: str, *, brief: bool = False) -> Iterator[Json]:
        while (job := job_result(self.service, job_id, brief=True)).state in OPEN_STATES:
            yield job.model_dump(mode="json")
            if self._worker:
                self._look_after(job, self._worker)
            if self._stop.wait(_POLL_SECONDS):
                cancel(self.service, job_id)
        if self._worker:
            self._deliver(job_id)
        yield self.job(job_id, brief=brief)

    def _origin(self) -> Origin:
        """Starts the worker. Celery allows a process only one."""
        from workers.node import Worker  # it takes a while to import
        from workers.packages.host import Host

        if not self._worker:
            logging.getLogger("app.notify.outbox").disabled = True  # the result tells of a failed delivery, once
            host = Host.prepare(self.service.settings, say, sandboxed=self.sandboxed)
            stop_on_signals(self._stop.set)
            self._worker = self.cleanup.enter_context(Worker(self.service, host, private=True, echo=cache(say)))
        return Origin(local_repo=self.local_repo, owner=self._worker.id)

    def _look_after(self, job: JobResult, worker: "Worker") -> None:
        """No other worker will come."""
        if job.wait and job.wait.kind == "equipment":
            fail(self.service, job.id, lacks_equipment(job.wait.detail))
        if not worker.alive:
            raise MachineError("The worker stopped; check CULPRIT_BROKER_URL.")

    def _deliver(self, job_id: str) -> None:
        """No server may be running to send this job's messages."""
        deadline = time.monotonic() + _DELIVERY_PATIENCE_SECONDS
        while True:
            deliver(self.service, configured_senders(self.service.settings), job_id)
            if all(each.state != "pending" for each in job_result(self.service, job_id, brief=True).deliveries):
                return
            if time.monotonic() > deadline or self._stop.wait(_POLL_SECONDS):
                say("A message could not be sent yet; `culprit serve` will try again.")
                return
