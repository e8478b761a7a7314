"""Access tokens. Only their hashes are stored; they are random enough to need no salt."""

import hashlib
import secrets

from sqlalchemy import select, update

from app.db.database import Database
from app.db.models import Token, now
from app.errors import InputError


def create_token(db: Database, name: str) -> str:
    if not name.strip() or not name.isprintable():
        raise InputError("A token needs a name in plain text, such as its user's.")
    secret = f"culprit_{secrets.token_urlsafe(32)}"
    with db.write() as session:
        session.add(Token(name=name.strip(), digest=_digest(secret)))
    return secret


def revoke_tokens(db: Database, name: str) -> int:
    with db.write() as session:
        revocation = (
            update(Token).where(Token.name == name.strip(), Token.revoked_at.is_(None)).values(revoked_at=now())
        )
        return len(session.scalars(revocation.returning(Token.id)).all())


def find_token(db: Database, secret: str) -> Token | None:
    with db.read() as session:
        return session.scalar(select(Token).where(Token.digest == _digest(secret.strip()), Token.revoked_at.is_(None)))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
