"""Jobs from submission to conclusion, on a worker in this process."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from threading import Event

from app.errors import MachineError
from app.jobs.results import job_result
from app.jobs.service import Service
from app.jobs.submission import cancel, fail
from app.model.nodes import Requirements
from app.model.result import OPEN_STATES, JobResult
from app.notify.outbox import deliver
from app.notify.senders import configured_senders
from app.queue.waiting import wait_for_node
from culprit import terminal
from culprit.signals import stop_on_signals
from culprit.wiring import open_service
from workers.node import Worker
from workers.packages.host import Host

_DELIVERY_PATIENCE_SECONDS = 20


Start = Callable[[Service, str], str]
"""Submits the job for the given owner."""


def run_here(
    start: Start, *, sandboxed: bool, show: Callable[[JobResult], int], as_json: bool, quiet: bool = False
) -> int:
    """`show` prints the ended job, and returns the exit code. With `quiet`, verdicts are left to it.

    The conclusion is shown before its follow-ups run, unless it is JSON, of which there is only one.
    """
    with own_worker(sandboxed=sandboxed, quiet=quiet) as run:
        job = run(start)
        code = 0 if as_json else show(job)
        for follow_up in job.follow_ups:
            later = run(follow_up.id)
            job = job.model_copy(update=_with_answer_of(later, job))
            if not as_json:
                terminal.show_follow_up(later)
    code = show(job) if as_json else code
    return terminal.INTERRUPTED if job.state == "cancelled" else code


def _with_answer_of(later: JobResult, job: JobResult) -> dict[str, object]:
    ended = (each.model_copy(update={"state": later.state}) if each.id == later.id else each for each in job.follow_ups)
    answers = {"explanation": later.explanation or job.explanation, "reduction": later.reduction or job.reduction}
    return {"follow_ups": tuple(ended), **answers}


@contextmanager
def own_worker(*, sandboxed: bool, quiet: bool) -> Iterator[Callable[[Start | str], JobResult]]:
    """Gives a function that runs a new job, or one by its id, to its end. Celery allows a process one such worker."""
    logging.getLogger("app.notify.outbox").disabled = True  # the result tells of a failed delivery, once
    with open_service() as service:
        host = Host.prepare(service.settings, terminal.say, sandboxed=sandboxed)
        worker = Worker(service, host, private=True, echo=cache(terminal.say))  # each line once
        stop = Event()
        stop_on_signals(stop.set)

        def run(start: Start | str) -> JobResult:
            job_id = start if isinstance(start, str) else start(service, worker.id)
            job = terminal.follow(_results(service, worker, job_id, stop), quiet=quiet or isinstance(start, str))
            return _announce(service, job, stop)

        with worker:
            yield run


def _results(service: Service, worker: Worker, job_id: str, stop: Event) -> Iterator[JobResult]:
    while (job := job_result(service, job_id)).state in OPEN_STATES:
        # No other worker will come. A GPU that the job names is missed at once, before any clone.
        wait = wait_for_node(Requirements(gpus=job.spec.gpu), [worker.info]) or job.wait
        if wait and wait.kind == "equipment":
            advice = "run the job on one that has it, or use `culprit submit`"
            fail(service, job_id, f"This machine lacks {wait.detail}; {advice}.")
            continue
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
        job = job.model_copy(update={"deliveries": job_result(service, job.id).deliveries})
        if time.monotonic() > deadline or stop.wait(0.2):
            break
    if any(delivery.state == "pending" for delivery in job.deliveries):
        terminal.say("A message could not be sent yet; `culprit serve` will try again.")
    return job
