"""Waiting for jobs to change."""

import asyncio
import logging
from collections.abc import AsyncGenerator
from dataclasses import dataclass, field

from sqlalchemy import select

from app.db.models import Job, Token
from app.jobs.results import job_result
from app.jobs.service import Service
from app.model.result import JobResult
from app.tokens import revoked_among

_POLL_SECONDS = 0.25
logger = logging.getLogger(__name__)


@dataclass
class _Watched:
    latest: JobResult
    followers: dict[asyncio.Event, int | None] = field(default_factory=dict)
    """Each with the id of its token."""


class Feed:
    """One query watches all followed jobs, and a change is read once. A follower holds no thread and no connection."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._watched: dict[str, _Watched] = {}
        self._poller: asyncio.Task[None] | None = None
        self._closed = False
        self._revoked: set[int] = set()

    async def follow(self, job: JobResult, token: Token | None) -> AsyncGenerator[JobResult]:
        """The job as given, then its newer versions in brief, until the server stops or the token is revoked."""
        watched, changed = self._watched.setdefault(job.id, _Watched(job)), asyncio.Event()
        watched.followers[changed] = token_id = token.id if token else None
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            yield job
            while not (self._closed or token_id in self._revoked):
                if watched.latest.version > job.version:
                    yield (job := watched.latest)
                else:
                    await changed.wait()
                    changed.clear()
        finally:
            del watched.followers[changed]
            if not watched.followers:
                del self._watched[job.id]

    @property
    def followers(self) -> int:
        return sum(len(watched.followers) for watched in list(self._watched.values()))

    def close(self) -> None:
        self._closed = True
        for watched in self._watched.values():
            _wake(watched)

    async def _poll(self) -> None:
        while self._watched:
            known = {job_id: watched.latest.version for job_id, watched in self._watched.items()}
            try:
                changed = await asyncio.to_thread(self._changed, known)
                await self._end_revoked()  # in this order, so that they get nothing that came later
                for job in changed:
                    if watched := self._watched.get(job.id):
                        watched.latest = job
                        _wake(watched)
            except Exception:  # streams outlive a restart of the database
                logger.exception("Jobs cannot be read, and will be tried again")
                await asyncio.sleep(2)
            await asyncio.sleep(_POLL_SECONDS)

    async def _end_revoked(self) -> None:
        tokens = {token for watched in self._watched.values() for token in watched.followers.values() if token}
        if revoked := await asyncio.to_thread(revoked_among, self._service.db, tokens):
            self._revoked |= revoked
            for watched in self._watched.values():
                _wake(watched)

    def _changed(self, known: dict[str, int]) -> list[JobResult]:
        with self._service.db.read() as session:
            versions = session.execute(select(Job.id, Job.version).where(Job.id.in_(known))).all()
        return [job_result(self._service, job, brief=True) for job, version in versions if version > known[job]]


def _wake(watched: _Watched) -> None:
    for follower in watched.followers:
        follower.set()
