"""Delivers the messages that a job's last transaction left behind, at least once."""

from collections.abc import Callable, Mapping
from datetime import timedelta

from sqlalchemy import select, update

from app.db.models import Job, Outbox, now
from app.domain.result import JobResult
from app.jobs.results import job_result
from app.jobs.service import Service

Sender = Callable[[JobResult], None]
_LONGEST_PAUSE_SECONDS = 600


class DeliveryError(Exception):
    def __init__(self, reason: str, *, lasting: bool = False, retry_after: float | None = None) -> None:
        super().__init__(reason)
        self.lasting = lasting
        self.retry_after = retry_after


def deliver(service: Service, senders: Mapping[str, Sender], job_id: str | None = None) -> None:
    due = (Outbox.state == "pending") & (Outbox.not_before <= now()) & Outbox.channel.in_(senders)
    with service.db.read() as session:
        query = select(Outbox.id).where(due).order_by(Outbox.id)
        message_ids = session.scalars(query.where(Outbox.job_id == job_id) if job_id else query).all()
    for message_id in message_ids:
        # Moving the time forward claims the message, so that a second server leaves it alone.
        claim = update(Outbox).where(Outbox.id == message_id, due).returning(Outbox)
        with service.db.write() as session:
            message = session.scalar(
                claim.values(not_before=now() + timedelta(seconds=60), attempts=Outbox.attempts + 1)
            )
        if message:
            _send(service, message, senders[message.channel])


def _send(service: Service, message: Outbox, sender: Sender) -> None:
    try:
        sender(job_result(service, message.job_id))
        message.state, message.error = "sent", None
    except DeliveryError as error:
        pause = error.retry_after or min(2 ** min(message.attempts, 20), _LONGEST_PAUSE_SECONDS)
        message.state, message.error = "failed" if error.lasting else "pending", str(error)
        message.not_before = now() + timedelta(seconds=pause)
    with service.db.write() as session:
        session.execute(update(Job).where(Job.id == message.job_id).values(version=Job.version + 1))
        session.merge(message)
