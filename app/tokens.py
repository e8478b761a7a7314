"""Access tokens, and what each may do. Only their hashes are stored; they are random enough to need no salt."""

import hashlib
import math
import secrets
import time
from collections.abc import Collection, Sequence
from typing import Literal, get_args

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter
from sqlalchemy import bindparam, select, update
from sqlalchemy.orm import Session

from app.db.database import Database
from app.db.models import Token, now
from app.errors import ForbiddenError, InputError, LimitError, NoTokenError
from app.jobs.service import Service
from app.model.result import JobResult

Scope = Literal["read", "submit", "admin"]
USUAL_SCOPES = ("read", "submit")
_RECEIPT = (
    "id",
    "title",
    "state",
    "version",
    "url",
    "created_at",
    "finished_at",
    "submitter",
    "continues",
    "spec",
    "files",
)
_LIVE = Token.revoked_at.is_(None)
_BY_DIGEST = select(Token).where(Token.digest == bindparam("digest"), _LIVE)
_requests = FixedWindowRateLimiter(MemoryStorage())


def create_token(db: Database, name: str, scopes: Sequence[str] = USUAL_SCOPES, **limits: int | None) -> str:
    """`limits` are the token's own `reads_per_minute`, `submissions_per_minute` and `open_jobs`."""
    if not name.strip() or not name.isprintable():
        raise InputError("A token needs a name in plain text, such as its user's.")
    if unknown := set(scopes) - set(get_args(Scope)):
        raise InputError(f"There is no scope {min(unknown)!r}; choose from {', '.join(get_args(Scope))}.")
    secret = f"culprit_{secrets.token_urlsafe(32)}"
    with db.write() as session:
        session.add(Token(name=name.strip(), digest=_digest(secret), scopes=sorted(set(scopes)), **limits))
    return secret


def revoke_tokens(db: Database, name: str) -> int:
    with db.write() as session:
        revocation = update(Token).where(Token.name == name.strip(), _LIVE).values(revoked_at=now())
        return len(session.scalars(revocation.returning(Token.id)).all())


def live_tokens(db: Database) -> Sequence[Token]:
    with db.read() as session:
        return session.scalars(select(Token).where(_LIVE).order_by(Token.id)).all()


def find_token(db: Database, secret: str) -> Token | None:
    with db.read() as session:
        return session.scalar(_BY_DIGEST, {"digest": _digest(secret.strip())})


def allows(token: Token, scope: Scope) -> bool:
    return scope in token.scopes or "admin" in token.scopes


def name_of(session: Session, token_id: int | None) -> str | None:
    """Jobs belong to this name, and so outlast a token that was lost."""
    return session.scalar(select(Token.name).where(Token.id == token_id))


def may_cancel(token: Token, submitter: str | None) -> bool:
    return allows(token, "admin") or (allows(token, "submit") and token.name == submitter)


def require(token: Token, scope: Scope) -> None:
    if not allows(token, scope):
        raise ForbiddenError(f"This token lacks the scope '{scope}'; ask the operator for one that has it.")


def as_seen_by(token: Token, job: JobResult) -> JobResult:
    """Without `read`, it tells nothing that the job found. A callback is its submitter's, and may hold a secret."""
    if job.spec.callback and not (job.submitter == token.name or allows(token, "admin")):
        job = job.model_copy(update={"spec": job.spec.model_copy(update={"callback": None})})
    return job if allows(token, "read") else JobResult(**{name: getattr(job, name) for name in _RECEIPT})


def revoked_among(db: Database, ids: Collection[int]) -> set[int]:
    with db.read() as session:
        return {*session.scalars(select(Token.id).where(Token.id.in_(ids), ~_LIVE))}


def admit(service: Service, secret: str, scope: Scope) -> Token:
    """Let one request in. Reads and other requests are counted apart, so that neither uses up the other."""
    if not (token := find_token(service.db, secret)):
        raise NoTokenError("The token is missing, wrong or revoked; get one with `culprit token create NAME`.")
    require(token, scope)
    rate = RateLimitItemPerMinute(token.reads_per_minute or service.settings.reads_per_minute)
    if not _requests.hit(rate, token.digest, scope):
        wait = max(1, math.ceil(_requests.get_window_stats(rate, token.digest, scope).reset_time - time.time()))
        raise LimitError(f"This token may make {rate.amount} requests a minute; try again in {wait} s.", wait)
    return token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
