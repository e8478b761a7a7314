"""Culprit's REST API from Python. Jobs, drafts and log pieces are dictionaries, exactly as the API gives them.

with Client() as culprit:
    job = culprit.submit(command="opt -O2 repro.ll", files={"repro.ll": text}, good="17", bad="18")
    print(culprit.wait(job["id"])["conclusion"])
"""

import base64
import hmac
import json
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx

Json = dict[str, Any]
_Item = TypeVar("_Item")
_OPEN = ("queued", "running")
_CALLBACK_AGE_SECONDS = 300


class ClientError(Exception):
    """`status` is the HTTP status, or None if no answer came. `code` and `field` are the API's."""

    def __init__(
        self, message: str, code: str, status: int | None = None, field: str | None = None, retry_after: int = 0
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.field, self.retry_after = code, status, field, retry_after

    @property
    def passing(self) -> bool:
        """The same request may succeed later."""
        return self.code == "unreachable" or self.status in (429, 502, 503, 504)


class Client:
    """`url` and `token` default to CULPRIT_URL and CULPRIT_TOKEN.

    While it follows a job, it outlasts outages of up to `patience` seconds, and tells `on_outage` of each.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience: float = 600,
        on_outage: Callable[[ClientError], object] = lambda error: None,
    ) -> None:
        url = (url or os.environ.get("CULPRIT_URL", "")).strip().rstrip("/")
        token = (token or os.environ.get("CULPRIT_TOKEN", "")).strip()
        if not (token and token.isascii() and token.isprintable()):
            raise ClientError("CULPRIT_TOKEN holds no token; set it to one from `culprit token create`.", "settings")
        try:
            address = httpx.URL(f"{url}/api/v1/")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ClientError("CULPRIT_URL holds no address; set it to one such as http://localhost:8000.", "settings")
        self._patience, self._on_outage = patience, on_outage
        self._server = f"{address.scheme}://{address.netloc.decode()}"
        timeout = httpx.Timeout(120, connect=10)
        self._http = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {token}"}, timeout=timeout)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(
        self, *, files: Mapping[str, str | bytes] | None = None, idempotency_key: str | None = None, **fields: Any
    ) -> Json:
        """Start a job. `fields` are those of the job format; a draft's `job` can be given as `**draft["job"]`."""
        encoded = {
            name: {"base64": base64.b64encode(content).decode()} if isinstance(content, bytes) else content
            for name, content in (files or {}).items()
        }
        return self._post("jobs", fields | {"files": encoded}, idempotency_key)

    def resume(self, job_id: str, *, idempotency_key: str | None = None, **changes: Any) -> Json:
        """Go on from a job's evidence.

        Takes `good`, `bad`, `find`, `stop_after`, `only`, `overrule`, `budget`, `revert` and `cherry_pick`.
        """
        return self._post(f"{_path(job_id)}/resume", changes, idempotency_key)

    def cancel(self, job_id: str, *, brief: bool = False) -> Json:
        return self._json("POST", f"{_path(job_id)}/cancel", params={"brief": brief})

    def draft(self, body: str, title: str = "", *, offline: bool = False) -> Json:
        """Read a bug report. Nothing is run."""
        return self._post("drafts", {"title": title, "body": body, "offline": offline})

    def job(self, job_id: str, *, brief: bool = False) -> Json:
        """`brief` leaves out the conclusion's `candidates` if there are more than 100, here and in other methods."""
        return self._json("GET", _path(job_id), params={"brief": brief})

    def jobs(self, **filters: str | bool | None) -> Iterator[Json]:
        """Summaries, newest first, through all pages.

        Filters: `search`, `state`, `kind`, `project`, `commit`, `submitter`, `mine`.
        """
        query = {name: value for name, value in filters.items() if value}
        while True:
            page = self._json("GET", "jobs", params=query)
            yield from page["jobs"]
            if not page["next"]:
                return
            query["after"] = page["next"]

    def file(self, job_id: str, name: str) -> bytes:
        return self._bytes(f"{_path(job_id)}/files/{quote(name)}")

    def artifact(self, job_id: str, name: str) -> bytes:
        """One of the `files` of the job's `explanation` or `reduction`."""
        return self._bytes(f"{_path(job_id)}/artifacts/{quote(name)}")

    def report(self, job_id: str) -> str:
        """The job as Markdown, for a comment. What it quotes cannot mention anyone."""
        return self._bytes(f"{_path(job_id)}/report.md").decode()

    def export(self, job_id: str) -> bytes:
        """A zip file of the job, with its criterion as a script."""
        return self._bytes(f"{_path(job_id)}/export")

    def watch(self, job_id: str, *, brief: bool = False) -> Iterator[Json]:
        """The job now, and after each change, until it has ended."""

        def stream() -> Iterator[Json]:
            with self._answer("GET", f"{_path(job_id)}/events", params={"brief": brief}) as answer:
                rest = b""
                for chunk in answer.iter_bytes():  # iter_lines would also split at a U+2028 in a title
                    *lines, rest = (rest + chunk).split(b"\n")
                    for job in (json.loads(line[5:]) for line in lines if line.startswith(b"data:")):
                        yield job
                        if job["state"] not in _OPEN:
                            return
            raise ClientError(f"{self._server} closed the connection.", "unreachable")

        return self._patiently(stream)

    def wait(self, job_id: str, *, brief: bool = False) -> Json:
        """The job, once it has ended."""
        return next(job for job in self.watch(job_id, brief=brief) if job["state"] not in _OPEN)

    def logs(self, job_id: str, *, step: int | None = None, follow: bool = False) -> Iterator[Json]:
        """Pieces with `id`, `step` and `text`, oldest first. With `follow`, until the job has ended."""
        query = {"after": 0} if step is None else {"after": 0, "step": step}

        def unread() -> Iterator[Json]:
            while (page := self._json("GET", f"{_path(job_id)}/logs", params=query))["pieces"]:
                query["after"] = page["next"]
                yield from page["pieces"]

        if not follow:
            return unread()
        return (piece for _ in self.watch(job_id, brief=True) for piece in self._patiently(unread, reached=True))

    def _patiently(self, items: Callable[[], Iterator[_Item]], *, reached: bool = False) -> Iterator[_Item]:
        """A server that has never answered is more likely a wrong address than an outage."""
        lost_at = None
        while True:
            try:
                for item in items():
                    reached, lost_at = True, None
                    yield item
                return
            except ClientError as error:
                waited = time.monotonic() - lost_at if lost_at else 0
                if not (error.passing and (reached or error.retry_after) and waited < self._patience):
                    raise
                if lost_at is None:
                    lost_at = time.monotonic()
                    self._on_outage(error)
                time.sleep(error.retry_after or min(0.5 + waited / 4, 10))

    def _post(self, path: str, body: Json | None = None, idempotency_key: str | None = None) -> Json:
        headers = {"Idempotency-Key": quote(idempotency_key, safe="/:")} if idempotency_key else {}
        return self._json("POST", path, json=body, headers=headers)

    def _bytes(self, path: str) -> bytes:
        with self._answer("GET", path) as answer:
            return answer.read()

    def _json(self, method: str, path: str, **options: Any) -> Json:
        with self._answer(method, path, **options) as answer:
            body: Json = json.loads(answer.read())
            return body

    @contextmanager
    def _answer(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as answer:
                if not answer.is_success or answer.headers.get("Content-Type", "").startswith("text/html"):
                    raise self._refusal(answer)
                yield answer
        except httpx.TransportError as error:
            reason = str(error) or type(error).__name__
            message = f"{self._server} cannot be reached ({reason}); check CULPRIT_URL, and that the server runs."
            raise ClientError(message, "unreachable") from None

    def _refusal(self, answer: httpx.Response) -> ClientError:
        status, wait = answer.status_code, answer.headers.get("Retry-After", "")
        try:
            error = json.loads(answer.read())["error"]
            return ClientError(error["message"], error["code"], status, error["field"], int(wait or 0))
        except (ValueError, KeyError, TypeError):  # a proxy, or some other server
            return ClientError(f"{self._server} answered {status}, not as Culprit; check CULPRIT_URL.", "other", status)


def verify_callback(secret: str, headers: Mapping[str, str], body: bytes) -> Json:
    """The job in a callback's request. Raises ValueError unless Culprit signed it in the last five minutes."""
    given = {name.lower(): value for name, value in headers.items()}
    sent_at = given.get("x-culprit-timestamp", "")
    expected = hmac.new(secret.encode(), f"{sent_at}.".encode() + body, "sha256").hexdigest()
    if not hmac.compare_digest(given.get("x-culprit-signature", "").encode(), f"sha256={expected}".encode()):
        raise ValueError("The callback's signature is wrong.")
    if abs(time.time() - int(sent_at)) > _CALLBACK_AGE_SECONDS:
        raise ValueError("The callback is too old.")
    job: Json = json.loads(body)
    return job


def _path(job_id: str) -> str:
    if not job_id.isalnum():
        raise ClientError(f"{job_id!r} is not a job's id; give one such as 3f9c1a7be204.", "not_found", 404)
    return f"jobs/{quote(job_id)}"
