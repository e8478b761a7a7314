"""The few calls that the bot makes to GitHub's REST API."""

import time
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import httpx
import jwt

from app.errors import InputError
from app.notify.outbox import DeliveryError

MAX_COMMENT_CHARACTERS = 65_536
TIMEOUT_SECONDS = 15
_PAGE = 100
_MOST_PAGES = 300
_SPARE_SECONDS = 300  # of an installation token's hour


class GoneError(DeliveryError):
    """There is no such issue, comment or user, as far as the bot can see."""


class App:
    """Signs for a GitHub App, and keeps a token for each repository."""

    def __init__(self, app_id: str, key_file: Path) -> None:
        self._id = app_id
        self.tokens: dict[str, tuple[str, float]] = {}
        try:
            self._key = key_file.read_bytes()
            self.signature()
        except (OSError, ValueError, TypeError, AttributeError, jwt.PyJWTError):
            raise InputError(
                f"CULPRIT_GITHUB_APP_KEY_FILE is wrong: {key_file} must be the App's private key, as GitHub gives it."
            ) from None

    def signature(self) -> str:
        moment = int(time.time())  # with a minute to spare at either end, since clocks differ
        return jwt.encode({"iss": self._id, "iat": moment - 60, "exp": moment + 540}, self._key, "RS256")


class Repository:
    """No call is repeated here: a comment may have been stored although its answer was lost."""

    def __init__(self, api_url: str, name: str, credential: App | str, installation: int | None) -> None:
        self.name, self._api_url, self._path = name, api_url, f"/repos/{name}"
        self._credential, self._installation = credential, installation

    def roles_of(self, login: str) -> set[str]:
        """An event's author_association would not do: it hides private members."""
        try:
            reply = self._call("GET", f"/collaborators/{login}/permission")
        except GoneError:
            return set()
        return {reply["permission"], reply.get("role_name")}

    def issue(self, number: int) -> Any:
        return self._call("GET", f"/issues/{number}")

    def comments_on(self, issue: int) -> Any:
        """The first page of them."""
        return self._call("GET", f"/issues/{issue}/comments")

    def comments_since(self, moment: datetime) -> Iterator[Any]:
        return _until(moment, self._list("/issues/comments", since=_stamp(moment), sort="created", direction="desc"))

    def changes_since(self, moment: datetime) -> Iterator[Any]:
        """To any issue: labels, assignees and so on."""
        return _until(moment, self._list("/issues/events"))

    def find_comment(self, issue: int, text: str, since: datetime) -> int | None:
        comments = self._list(f"/issues/{issue}/comments", since=_stamp(since))
        return next((int(comment["id"]) for comment in comments if text in comment["body"]), None)

    def add_comment(self, issue: int, body: str) -> int:
        return int(self._call("POST", f"/issues/{issue}/comments", json={"body": body})["id"])

    def edit_comment(self, comment_id: int, body: str) -> None:
        self._call("PATCH", f"/issues/comments/{comment_id}", json={"body": body})

    def _list(self, path: str, **query: str) -> Iterator[Any]:
        for page in range(1, _MOST_PAGES + 1):
            yield from (items := self._call("GET", path, params=query | {"per_page": _PAGE, "page": page}))
            if len(items) < _PAGE:
                return

    def _call(self, method: str, path: str, **content: Any) -> Any:
        return self._send(method, self._path + path, self._token(), **content)

    def _token(self) -> str:
        if isinstance(app := self._credential, str):
            return app
        token, expires = app.tokens.get(self.name, ("", 0))
        if expires < time.time() + _SPARE_SECONDS:
            installation = self._installation or self._send("GET", f"{self._path}/installation", app.signature())["id"]
            reply = self._send("POST", f"/app/installations/{installation}/access_tokens", app.signature())
            token = reply["token"]
            app.tokens[self.name] = token, datetime.fromisoformat(reply["expires_at"]).timestamp()
        return token

    def _send(self, method: str, path: str, token: str, **content: Any) -> Any:
        headers = {"Authorization": f"Bearer {token}", "Accept": "application/vnd.github+json"}
        headers["X-GitHub-Api-Version"] = "2022-11-28"
        try:
            response = httpx.request(method, self._api_url + path, headers=headers, timeout=TIMEOUT_SECONDS, **content)
            if response.is_success:
                return response.json()
        except (httpx.HTTPError, ValueError) as error:
            raise DeliveryError(f"GitHub cannot be reached ({type(error).__name__}).") from None
        if response.status_code == 401 and isinstance(self._credential, App):
            self._credential.tokens.pop(self.name, None)
        raise _refusal(response)


def _stamp(moment: datetime) -> str:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def _until(moment: datetime, newest_first: Iterator[Any]) -> Iterator[Any]:
    return takewhile(lambda item: datetime.fromisoformat(item["created_at"]) >= moment, newest_first)


def _refusal(response: httpx.Response) -> DeliveryError:
    status, headers = response.status_code, response.headers
    reason = f"GitHub answered {status} to {response.request.method} {response.url.path}: {response.text[:200]}"
    if status == 429 or (status == 403 and ("retry-after" in headers or "rate limit" in response.text.lower())):
        wait = 60
        if headers.get("retry-after", "").isdecimal():
            wait = int(headers["retry-after"])
        elif headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
            wait = int(headers["x-ratelimit-reset"]) - int(time.time())
        return DeliveryError(reason, retry_after=min(max(wait, 1), 3600))
    if status in (404, 410):
        return GoneError(reason, lasting=True)
    # A bad credential is not lasting: the operator mends it, and the request is still there.
    return DeliveryError(reason, lasting=status < 500 and status != 401)
