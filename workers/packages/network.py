"""Downloads over HTTP. Proxies and certificates come from the usual variables."""

import hashlib
from pathlib import Path

import httpx

from app.errors import InputError, MachineError
from app.secrets import without_secrets
from workers.blocking import complete
from workers.context import TaskContext

DOWNLOAD_SECONDS = 3600
_TIMEOUT = httpx.Timeout(60, connect=10)


def download(url: str, to: Path, most_bytes: int, context: TaskContext) -> str:
    """Returns its SHA-256. An InputError means that the server lacks it, or that it is too large."""
    shown, digest = without_secrets(url), hashlib.sha256()

    async def fetch() -> None:
        async with httpx.AsyncClient(follow_redirects=True, timeout=_TIMEOUT) as web, web.stream("GET", url) as got:
            if got.is_client_error:
                raise InputError(f"{shown} is missing (HTTP {got.status_code}).")
            got.raise_for_status()
            with to.open("wb") as file:
                async for chunk in got.aiter_bytes():
                    digest.update(chunk)
                    if file.tell() + file.write(chunk) > most_bytes:
                        raise InputError(f"{shown} exceeds {most_bytes >> 20} MiB.")

    try:
        complete(fetch(), f"the download of {shown}", context, DOWNLOAD_SECONDS)
    except httpx.HTTPError as error:
        raise MachineError(f"{shown} cannot be downloaded ({type(error).__name__}); check the network.") from None
    return digest.hexdigest()
