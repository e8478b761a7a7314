"""From GitHub's events to stored requests. Nothing here waits for GitHub."""

import hashlib
import hmac
import re
from typing import Annotated

from markdown_it import MarkdownIt
from pydantic import AfterValidator, BaseModel, Field, ValidationError
from sqlalchemy.exc import IntegrityError

from app.bot.settings import BotSettings
from app.db.database import Database
from app.db.github import BotRequest
from app.errors import InputError
from app.intake.passages import tidy

_BLOCKS = MarkdownIt("commonmark").disable("inline")
_Id = Annotated[int, Field(ge=0, lt=1 << 63)]
_Text = Annotated[str | None, Field(max_length=1 << 18), AfterValidator(lambda text: tidy(text or ""))]


class _Issue(BaseModel):
    number: int = Field(ge=0, lt=1 << 31)
    title: _Text
    body: _Text = ""
    pull_request: object = None


class _Part(BaseModel):
    """A comment, a label, a repository or an installation."""

    id: _Id
    body: _Text = ""
    name: str = ""
    full_name: str = ""


class _Sender(BaseModel):
    login: str = Field(pattern=r"^[\w\[\]-]{1,100}$")
    type: str


class _Event(BaseModel):
    action: str
    issue: _Issue
    repository: _Part
    sender: _Sender
    comment: _Part | None = None
    label: _Part | None = None
    installation: _Part | None = None


def is_signed(settings: BotSettings, body: bytes, signature: str) -> bool:
    secret = settings.github_webhook_secret
    expected = secret and hmac.new(secret.get_secret_value().encode(), body, hashlib.sha256).hexdigest()
    return bool(expected) and hmac.compare_digest(f"sha256={expected}".encode(), signature.encode())


def command_in(comment: str) -> str | None:
    """What follows /bisect. In a quotation or in code, it asks for nothing."""
    paragraphs = (token.content for token in _BLOCKS.parse(comment) if token.type == "inline" and token.level == 1)
    found = re.search(r"(?im)^ */bisect(?!\S)(.*)", "\n".join(paragraphs))
    return found[1].strip() if found else None


def record(db: Database, settings: BotSettings, kind: str, body: bytes) -> str:
    """Says what became of the event, for GitHub's list of deliveries."""
    if kind not in ("issue_comment", "issues"):
        return "ignored: not about an issue"
    try:
        event = _Event.model_validate_json(body)
    except ValidationError:
        raise InputError("The event was not understood; set the webhook's content type to application/json.") from None
    repository, comment = event.repository.full_name.lower(), event.comment
    if repository not in settings.github_repositories:
        return "ignored: the repository is not in CULPRIT_GITHUB_REPOSITORIES"
    if event.issue.pull_request or event.sender.type != "User":
        return "ignored: not a person's request on an issue"
    # X-GitHub-Delivery is not signed, so it cannot tell a repeated event.
    if event.action == "created" and comment and command_in(comment.body or "") is not None:
        key = f"comment:{comment.id}"
    elif event.action == "labeled" and event.label and event.label.name.lower() == settings.github_label:
        key = f"label:{hashlib.sha256(body).hexdigest()}"
    else:
        return "ignored: no request"
    request = BotRequest(
        event=key,
        repository=repository,
        issue=event.issue.number,
        sender=event.sender.login,
        installation=event.installation and event.installation.id,
        title=event.issue.title,
        body=event.issue.body,
        comment=comment.body if comment else "",
    )
    try:
        with db.write() as session:
            session.add(request)
    except IntegrityError:
        return "ignored: already received"
    return "accepted"
