"""Where `show` and `logs` read a job: on the server, or in this machine's database if `culprit run` did it."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from app.errors import InputError, NotFoundError
from app.jobs.results import job_result, read_logs
from app.jobs.service import Service
from app.model.result import OPEN_STATES
from culprit.client import Client, ClientError, Json
from culprit.remote import connect
from culprit.wiring import open_service

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class LocalJobs:
    """Answers as a client would."""

    service: Service

    def job(self, job_id: str, *, brief: bool = False) -> Json:
        return job_result(self.service, job_id, brief=brief).model_dump(mode="json")

    def logs(self, job_id: str, *, step: int | None = None, follow: bool = False) -> Iterator[Json]:
        after = 0
        while True:
            goes_on = follow and self.job(job_id, brief=True)["state"] in OPEN_STATES
            for piece in read_logs(self.service, job_id, step=step, after=after):
                after = piece.id
                yield piece.model_dump()
            if not goes_on:
                return
            time.sleep(_POLL_SECONDS)


@contextmanager
def holder_of(job_id: str) -> Iterator[Client | LocalJobs]:
    if has_server := "CULPRIT_TOKEN" in os.environ:
        with connect() as client:
            if _has(client, job_id):
                yield client
                return
    with open_service() as service:
        try:
            yield LocalJobs(service)
        except NotFoundError:
            where = "on the server or here; check the id" if has_server else "here; for a server's, set CULPRIT_TOKEN"
            raise InputError(f"There is no job {job_id[:80]!r} {where}.") from None


def _has(client: Client, job_id: str) -> bool:
    try:
        return bool(client.job(job_id, brief=True))
    except ClientError as error:
        if error.code != "not_found":
            raise
        return False
