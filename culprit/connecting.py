"""The one client under every command about jobs: over HTTP, or in this process."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from app.errors import InputError, MachineError, NotFoundError
from culprit.client import Client, ClientError
from culprit.commands.flags import local_repo
from culprit.terminal import say

if TYPE_CHECKING:
    from culprit.here import Here


@contextmanager
def open_client(*, remote: bool, sandboxed: bool = True, repo: Path | None = None) -> Iterator["Client | Here"]:
    if remote and repo:
        raise InputError("A server cannot use your --repo; leave out either that or --remote.")
    if not remote:
        from culprit.here import Here  # it takes a while to import
        from culprit.wiring import open_service

        with open_service() as service, ExitStack() as cleanup:
            yield Here(service, cleanup, sandboxed, local_repo(repo))
        return
    try:
        with Client(on_outage=lambda error: say(f"{error} Trying again.")) as client:
            yield client
    except ClientError as error:
        raise (MachineError if error.passing or error.status == 500 else InputError)(str(error)) from None


def names_a_server() -> bool:
    return "CULPRIT_TOKEN" in os.environ or "CULPRIT_URL" in os.environ


@contextmanager
def client_of(job_id: str) -> Iterator["Client | Here"]:
    """The server's, if there is a token for one and it has the job."""
    if has_token := "CULPRIT_TOKEN" in os.environ:
        with open_client(remote=True) as client:
            if _has(client, job_id):
                yield client
                return
    try:
        with open_client(remote=False) as client:
            yield client
    except NotFoundError:
        where = "on the server or here; check the id" if has_token else "here; for a server's, set CULPRIT_TOKEN"
        raise InputError(f"There is no job {job_id[:80]!r} {where}.") from None


def _has(client: "Client | Here", job_id: str) -> bool:
    try:
        return bool(client.job(job_id, brief=True))
    except ClientError as error:
        if error.code != "not_found":
            raise
        return False
