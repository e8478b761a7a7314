"""Another try at a message that could not be delivered."""

from sqlalchemy import update

from app.db.models import Job, Outbox, Token, now
from app.errors import ForbiddenError
from app.jobs.service import Service
from app.jobs.submission import find_job
from app.tokens import may_cancel, name_of


def send_again(service: Service, job_id: str, channel: str, by: Token) -> None:
    """One that is on its way, or has arrived, is left alone."""
    with service.db.write() as session:
        if not may_cancel(by, name_of(session, find_job(session, job_id).token_id)):
            raise ForbiddenError("This job is someone else's; ask its owner or the operator to send the message.")
        session.execute(update(Job).where(Job.id == job_id).values(version=Job.version + 1))
        lost = update(Outbox).filter_by(job_id=job_id, channel=channel, state="failed")
        session.execute(lost.values(state="pending", attempts=0, not_before=now(), error=None))
