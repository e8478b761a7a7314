"""Delivers the messages that a job's last transaction left behind, at least once."""

import logging
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, wait
from datetime import timedelta
from threading import Event
from typing import Self

from sqlalchemy import select, update

from app.db.models import Job, Outbox, now
from app.jobs.results import job_result
from app.jobs.service import Service
from app.model.result import JobResult

Sender = Callable[[JobResult], None]
LONGEST_TIMEOUT_SECONDS = 60
_CLAIM = timedelta(seconds=4 * LONGEST_TIMEOUT_SECONDS)  # to connect, to write and to read, with room to spare
_LONGEST_PAUSE_SECONDS = 600
_HEAD_START_SECONDS = 3
logger = logging.getLogger(__name__)


class DeliveryError(Exception):
    """`lasting`: another try will not help. `for_all`: the channel's other messages must wait too."""

    def __init__(self, reason: str, *, lasting: bool = False, retry_after: int = 0, for_all: bool = False) -> None:
        super().__init__(reason)
        self.lasting, self.retry_after, self.for_all = lasting, retry_after, for_all

    @classmethod
    def of_answer(cls, reason: str, status: int, headers: Mapping[str, object]) -> Self:
        asked = str({name.lower(): value for name, value in headers.items()}.get("retry-after"))
        retry_after = min(int(asked[:9]), 3600) if asked.isdecimal() else 0
        return cls(reason, lasting=status < 500 and status not in (408, 429), retry_after=retry_after)


class UnansweredError(DeliveryError):
    """The message went out and has probably arrived, at a receiver that cannot tell a repeat. It gets one more try."""


class OutdatedError(Exception):
    """The message's news is old by now."""


def deliver(
    service: Service,
    senders: Mapping[str, Sender],
    job_id: str | None = None,
    stop: Event | None = None,
    threads: Executor | None = None,
) -> None:
    """Try each message that is due, oldest first. Safe to run in any number of processes at once.

    With `threads`, a message that hangs is left to finish there, and the next goes ahead.
    """
    due = (Outbox.state == "pending") & (Outbox.not_before <= now()) & Outbox.channel.in_(senders)
    with service.db.read() as session:
        query = select(Outbox.id).where(due).order_by(Outbox.id)
        message_ids = session.scalars(query.where(Outbox.job_id == job_id) if job_id else query).all()

    def attempt(message_id: int) -> None:
        # Moving the time forward claims the message, so that a second server leaves it alone.
        claim = update(Outbox).where(Outbox.id == message_id, due).returning(Outbox)
        with service.db.write() as session:
            message = session.scalar(claim.values(not_before=now() + _CLAIM, attempts=Outbox.attempts + 1))
        if message:
            _send(service, message, senders[message.channel])

    for message_id in message_ids:
        if stop and stop.is_set():
            return
        if threads:
            sending = threads.submit(attempt, message_id)
            sending.add_done_callback(lambda done: done.cancelled() or done.result())  # which logs what it raises
            wait([sending], _HEAD_START_SECONDS)
        else:
            attempt(message_id)


def _send(service: Service, message: Outbox, sender: Sender) -> None:
    hold_others, about = False, {"job": message.job_id}
    try:
        sender(job_result(service, message.job_id))
        message.state, message.error = "sent", None
        logger.info("Job %s: sent to %s", message.job_id, message.channel, extra=about)
    except OutdatedError:
        message.state = "dropped"
    except DeliveryError as error:
        error.lasting |= isinstance(error, UnansweredError) and message.error == str(error)
        pause = error.retry_after or min(2 ** min(message.attempts, 20), _LONGEST_PAUSE_SECONDS)
        message.state, message.error = "failed" if error.lasting else "pending", str(error)
        message.not_before, hold_others = now() + timedelta(seconds=pause), error.for_all
        logger.warning("Job %s: %s to %s: %s", message.job_id, message.state, message.channel, error, extra=about)
    with service.db.write() as session:
        session.execute(update(Job).where(Job.id == message.job_id).values(version=Job.version + 1))
        session.merge(message)
    if hold_others:
        sooner = (Outbox.state == "pending") & (Outbox.not_before < message.not_before)
        with service.db.write() as session:
            others = update(Outbox).where(sooner, Outbox.channel == message.channel)
            session.execute(others.values(not_before=message.not_before))
