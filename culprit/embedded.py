"""One job, from submission to conclusion, on a worker of its own."""

import time
from collections.abc import Callable, Iterator
from threading import Event

from app.domain.result import OPEN_STATES, JobResult
from app.errors import InputError, MachineError
from app.integrations.senders import configured_senders
from app.jobs.outbox import deliver
from app.jobs.results import job_result
from app.jobs.service import Service
from app.jobs.submission import cancel
from culprit import terminal
from culprit.wiring import open_service, stop_on_signals
from workers.node import Worker
from workers.toolchains.host import Host

_DELIVERY_PATIENCE_SECONDS = 20
INTERRUPTED = 130


def run_here(start: Callable[[Service, str], str], *, as_json: bool, sandboxed: bool) -> int:
    """`start` submits the job for the given owner. Returns the exit code."""
    with open_service() as service:
        worker = Worker(service, Host.prepare(service.settings, terminal.say, sandboxed=sandboxed), private=True)
        stop = stop_on_signals()
        with worker:
            job = terminal.follow(_results(service, worker, start(service, worker.id), stop))
        job = _announce(service, job, stop)
    if as_json:
        terminal.print_json(job.model_dump_json(indent=2))
    elif not job.error or job.cost.builds:
        terminal.show_result(job)
    if job.error:
        raise (InputError if job.error.kind == "input" else MachineError)(job.error.message)
    assert job.conclusion or job.state == "cancelled"
    if job.conclusion is None or (job.conclusion.kind == "range" and not job.conclusion.commits) or stop.is_set():
        terminal.say(f"Go on with: culprit resume {job.id}")
    elif job.conclusion.fixed_in:
        terminal.say(f"Search for the fix with: culprit resume {job.id} --find fix")
    return (
        INTERRUPTED
        if job.state == "cancelled" and stop.is_set()
        else 0
        if job.conclusion and job.conclusion.commit
        else 1
    )


def _results(service: Service, worker: Worker, job_id: str, stop: Event) -> Iterator[JobResult]:
    while (job := job_result(service, job_id)).state in OPEN_STATES:
        yield job
        if not worker.alive:
            raise MachineError("The worker stopped; check CULPRIT_BROKER_URL.")
        if stop.wait(0.25):
            cancel(service, job_id)
    yield job


def _announce(service: Service, job: JobResult, stop: Event) -> JobResult:
    """No server may be running to deliver this job's messages."""
    deadline = time.monotonic() + _DELIVERY_PATIENCE_SECONDS
    while any(delivery.state == "pending" for delivery in job.deliveries):
        deliver(service, configured_senders(service.settings), job.id)
        job = job_result(service, job.id)
        if time.monotonic() > deadline or stop.wait(0.2):
            break
    for delivery in job.deliveries:
        if delivery.state != "sent":
            later = " `culprit serve` will try again." if delivery.state == "pending" else ""
            terminal.say(f"The message to {delivery.channel} was not sent: {delivery.error}{later}")
    return job
