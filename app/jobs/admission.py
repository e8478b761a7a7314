"""What the operator allows a new job: how many a token may have, and which hosts it may name."""

import math
import re
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, func, select
from sqlalchemy.orm import Session

from app.config import Config
from app.db.models import Job, Token, now
from app.errors import InputError, LimitError
from app.model.result import OPEN_STATES
from app.model.spec import JobSpec
from app.settings import Settings

_MINUTE = timedelta(minutes=1)
_OWN = Job.token_id == bindparam("token")
_RECENT = _OWN & (Job.created_at > bindparam("since"))
_LIMITS = select(Token.submissions_per_minute, Token.open_jobs).where(Token.id == bindparam("token"))
_USED = select(
    select(func.count()).where(_RECENT).scalar_subquery(),
    select(func.min(Job.created_at)).where(_RECENT).scalar_subquery(),
    select(func.count()).where(_OWN, Job.state.in_(OPEN_STATES)).scalar_subquery(),
)
# Far stricter than any URL parser, so that none can see another host in it.
_ORIGIN = re.compile(r"(https?)://([a-z0-9._-]+|\[[0-9a-f:]+\])(:\d{1,5})?(?=[/?]|$)")


def check_allowance(settings: Settings, session: Session, token_id: int) -> None:
    """Call it with the new job already added. The token's row is locked, so the limits hold across servers."""
    given = {"token": token_id, "since": now() - _MINUTE}
    per_minute, most_open = session.execute(_LIMITS.with_for_update(key_share=True), given).one()
    per_minute, most_open = per_minute or settings.submissions_per_minute, most_open or settings.open_jobs
    recent, oldest, still_open = session.execute(_USED, given).one()
    if recent > per_minute:
        wait = max(1, math.ceil((oldest + _MINUTE - now()).total_seconds()))
        raise LimitError(f"This token may submit {per_minute} jobs a minute; try again in {wait} s.", wait)
    if still_open > most_open:
        raise LimitError(f"This token may have {most_open} jobs open; wait for one to end, or cancel one.", 60)


def channels_for(settings: Settings, spec: JobSpec) -> list[str]:
    """The outbox's channels that get the job's result."""
    if spec.slack_channel and not settings.slack_bot_token:
        raise InputError(
            "'slack_channel' needs a Slack bot; remove it, or have CULPRIT_SLACK_BOT_TOKEN set.", "slack_channel"
        )
    if spec.callback and not may_call(settings, spec.callback):
        raise InputError(
            "'callback' is at a host that is not allowed; have it added to CULPRIT_CALLBACK_HOSTS.", "callback"
        )
    slack = spec.slack_channel or settings.slack_channel or settings.slack_webhook_url
    return [channel for channel, wanted in (("slack", slack), ("callback", spec.callback)) if wanted]


def check_source(config: Config, url: str) -> None:
    """For a server's job, and for each of its submodules."""
    if not _is_at(config.sources.hosts, url):
        allowed = ", ".join(config.sources.hosts) or "no host"
        raise InputError(
            f"{url[:200]} is not at a host that this server fetches from ({allowed}); "
            "send the project as files, or have its host added to 'sources.hosts' in the configuration.",
            "source",
        )


def may_call(settings: Settings, url: str) -> bool:
    return _is_at(settings.callback_hosts, url)


def _is_at(hosts: Sequence[str], url: str) -> bool:
    allowed = {_origin(host if "://" in host else f"https://{host}") for host in hosts}
    return url.isprintable() and _origin(url) in allowed - {None}


def _origin(url: str) -> tuple[str, ...] | None:
    found = _ORIGIN.match(url.lower()) if url.isascii() else None
    return (found[1], found[2], found[3] or (":443" if found[1] == "https" else ":80")) if found else None
