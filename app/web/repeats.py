"""A request that comes twice starts one job."""

import hashlib
from collections.abc import Callable, Iterable
from itertools import count

from app.db.clock import now
from app.jobs.service import Service
from app.jobs.submission import Origin, find_job


def start_once(
    service: Service,
    token_id: int,
    request: Iterable[str | bytes],
    start: Callable[[Origin], str],
    *,
    while_open: bool = False,
) -> str:
    """The job that this token's request started before, unless that was cancelled or a machine failed it."""
    asked_at = now()
    digest = hashlib.sha256()
    for part in request:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    for attempt in count():
        job_id = start(Origin(token_id, f"{digest.hexdigest()}-{attempt}"))
        with service.db.read() as session:
            job = find_job(session, job_id)
        is_over = while_open and job.finished_at and job.created_at < asked_at
        if not (is_over or job.state == "cancelled" or (job.error and job.error.kind == "machine")):
            break
    return job_id
