"""Downloads over HTTP, and what a node says when it has no network. Proxies come from the usual variables."""

import errno
import hashlib
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from app.errors import InputError, MachineError
from app.secrets import without_secrets
from workers.blocking import complete
from workers.context import TaskContext

DOWNLOAD_SECONDS = 3600
CONNECT_SECONDS = 10
# A firewall may drop packets in silence. A host that has made one download wait must not make each of them wait.
_SILENCE_LASTS_SECONDS = 120
_silent_until: dict[bytes, float] = {}


class NoNetworkError(MachineError):
    def __init__(self, url: str, cause: str) -> None:
        self.cause, self.problem = cause, f"{httpx.URL(url).netloc.decode()} cannot be reached ({cause})"
        super().__init__(f"{self.problem}; check the network and the proxy.")


class NotInCacheError(MachineError):
    """And it cannot be put there from this node."""


@contextmanager
def fetching(what: str, *prefetch_arguments: str) -> Iterator[None]:
    """If this node cannot do that, the error names the command that does it elsewhere."""
    lacking, command = f"The cache lacks {what}, and", " ".join(["culprit prefetch", *prefetch_arguments])
    try:
        yield
    except NoNetworkError as error:
        raise NotInCacheError(f"{lacking} {error.problem}; run `{command}` on a machine with a network.") from None
    except OSError as error:
        if error.errno not in (errno.EROFS, errno.EACCES):
            raise
        raise NotInCacheError(f"{lacking} is read-only here; run `{command}` where it can be written.") from None


def download(url: str, to: Path, most_bytes: int, context: TaskContext) -> str:
    """Returns its SHA-256. An InputError means that the server lacks it, or that it is too large."""
    shown, digest = without_secrets(url), hashlib.sha256()

    async def fetch(web: httpx.AsyncClient) -> None:
        async with web.stream("GET", url, follow_redirects=True) as got:
            if got.is_client_error:
                raise InputError(f"{shown} is missing (HTTP {got.status_code}).")
            got.raise_for_status()
            with to.open("wb") as file:
                async for chunk in got.aiter_bytes():
                    digest.update(chunk)
                    if file.tell() + file.write(chunk) > most_bytes:
                        raise InputError(f"{shown} exceeds {most_bytes >> 20} MiB.")

    try:
        _ask(url, fetch, context, DOWNLOAD_SECONDS)
    except httpx.HTTPError as error:
        cause = "its certificate is not trusted" if _is_about_trust(error) else type(error).__name__
        advice = "name the site's certificates in SSL_CERT_FILE" if _is_about_trust(error) else "check the network"
        raise MachineError(f"{shown} cannot be downloaded ({cause}); {advice}.") from None
    return digest.hexdigest()


def require_reachable(url: str, context: TaskContext, seconds: float) -> None:
    """Before a library goes there that would try for minutes. Any answer will do."""
    with suppress(httpx.HTTPError, httpx.InvalidURL):
        _ask(url, lambda web: web.head(url), context, seconds)


def _ask(
    url: str, request: Callable[[httpx.AsyncClient], Coroutine[Any, Any, object]], context: TaskContext, seconds: float
) -> None:
    async def ask() -> None:
        async with httpx.AsyncClient(timeout=httpx.Timeout(60, connect=CONNECT_SECONDS)) as web:
            await request(web)

    if time.monotonic() < _silent_until.get(host := httpx.URL(url).netloc, 0):
        raise NoNetworkError(url, "no answer")
    try:
        complete(ask(), f"the download of {without_secrets(url)}", context, seconds)
    except httpx.ConnectTimeout:
        _silent_until[host] = time.monotonic() + _SILENCE_LASTS_SECONDS
        raise NoNetworkError(url, "no answer") from None
    except httpx.ProxyError as error:
        raise NoNetworkError(url, f"the proxy answered {error}") from None
    except httpx.ConnectError as error:
        if _is_about_trust(error):
            raise
        raise NoNetworkError(url, "no connection") from None


def _is_about_trust(error: httpx.HTTPError) -> bool:
    return "CERTIFICATE_VERIFY_FAILED" in str(error)
