"""Hides secrets. Each text that leaves a process as an error, a task's log or a line of its own log passes here."""

import re
from collections.abc import Mapping
from urllib.parse import unquote

_SECRET_VARIABLE = re.compile(
    r"(CULPRIT|AWS|AZURE|GOOGLE)_\w*(SECRET|TOKEN|KEY|PASSWORD|WEBHOOK_URL)\w*(?<!_FILE)", re.IGNORECASE
)
_SHAPES = re.compile(r"culprit_[\w-]{43}|(?<=://)[^\s/\"'<>]+(?=@)")  # a token; the credentials in a URL
_URL_PARTS = re.compile(r"://(?:([^:/]*:(.*)|[^:/]*)@)?[^?]*\??(.*)")  # the credentials, the password, the query
_SHORTEST = 8  # hiding a shorter word everywhere would give it away
_known: set[str] = set()


def remember_secrets_in(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        if _SECRET_VARIABLE.fullmatch(name):
            _known.add(value.strip())
        elif name.upper().startswith("CULPRIT_"):
            remember_secrets_of(value)


def remember_secrets_of(url: str) -> str:
    """A library may quote them apart from their URL, or they may hold characters that no URL should."""
    if parts := _URL_PARTS.search(url):
        _known.update(form for part in parts.groups("") for form in (part, unquote(part)))
    return url


def without_secrets(text: str) -> str:
    for secret in sorted(_known.copy(), key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "[secret]")
    return _SHAPES.sub("[secret]", text)
