"""Finds the requests whose events never came: GitHub does not deliver one again."""

import logging
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import exists, select

from app.bot.events import Event, command_in, comment_key, store
from app.bot.github import Repository
from app.bot.settings import BotSettings
from app.db.database import Database
from app.db.github import BotRequest, BotWatch
from app.db.models import now
from app.notify.outbox import DeliveryError

logger = logging.getLogger(__name__)

_OVERLAP = timedelta(minutes=5)  # clocks differ, and GitHub's lists lag
_FURTHEST_BACK = timedelta(days=3)
_SAME_LABELLING = timedelta(seconds=10)


def catch_up(db: Database, settings: BotSettings, github: Repository) -> None:
    """Stores what was asked since the last look that got through. A new bot digs up no old requests."""
    started = now()
    with db.write() as session:
        if not (watch := session.get(BotWatch, github.name)):
            session.add(watch := BotWatch(repository=github.name, looked_at=started))
    since = max(watch.looked_at - _OVERLAP, started - _FURTHEST_BACK)
    missed = [*_comments(db, github, since), *_labellings(db, github, since, settings.github_label)]
    for key, event in sorted(missed, key=lambda pair: pair[1].asked_at):
        if store(db, github.name, key, event):
            logger.info("Caught up on a request on %s#%s", github.name, event.issue.number)
    watch.looked_at = started
    with db.write() as session:
        session.merge(watch)


def _comments(db: Database, github: Repository, since: datetime) -> Iterator[tuple[str, Event]]:
    for comment in github.comments_since(since):
        key = comment_key(comment["id"])
        if command_in(comment["body"] or "") is None or _is_stored(db, BotRequest.event == key):
            continue
        try:
            issue = github.issue(int(comment["issue_url"].rpartition("/")[2]))
        except DeliveryError as error:
            if error.lasting:  # deleted or moved since
                continue
            raise
        if event := Event.of_person(issue=issue, sender=comment["user"], comment=comment):
            yield key, event


def _labellings(db: Database, github: Repository, since: datetime, label: str | None) -> Iterator[tuple[str, Event]]:
    for change in github.changes_since(since) if label else ():
        if change["event"] != "labeled" or change["label"]["name"].lower() != label or not change.get("issue"):
            continue
        event = Event.of_person(issue=change["issue"] | {"updated_at": change["created_at"]}, sender=change["actor"])
        # The webhook's event has no id in common with this one.
        if event and not _is_stored(
            db,
            BotRequest.repository == github.name,
            BotRequest.issue == event.issue.number,
            BotRequest.event.startswith("label:"),
            BotRequest.created_at >= event.asked_at - _SAME_LABELLING,
        ):
            yield f"label:{change['id']}", event


def _is_stored(db: Database, *conditions: Any) -> bool:
    with db.read() as session:
        return bool(session.scalar(select(exists().where(*conditions))))
