"""Finding jobs."""

import re
from dataclasses import dataclass

from sqlalchemy import JSON, ColumnElement, and_, func, or_, select, tuple_, type_coerce
from sqlalchemy.orm import InstrumentedAttribute

from app.db.models import Job, Token
from app.jobs.service import Service
from app.jobs.submission import find_job
from app.model.result import OPEN_STATES, JobSummary, Kind, State
from app.model.value import Value

MOST_COUNTED = 1000
_HASH = re.compile(r"[0-9a-f]{6,40}")  # anything shorter is more likely a number or a word
_LINK = re.compile(r"https?://\S+/(?:jobs|commit)/([0-9a-f]{6,40})\b\S*")
_WORD = re.compile(r"""[^\s"'`\u2018\u2019\u201c\u201d]+""")  # quotes of any kind only part words
_SUSPECT = type_coerce(Job.progress, JSON)["suspect", "commit"].as_string()
_DERIVED = {
    "submitter": select(Token.name).where(Token.id == Job.token_id).scalar_subquery(),
    "find": type_coerce(Job.spec, JSON)["find"].as_string(),
    "only": type_coerce(Job.spec, JSON)["only"].as_string(),
}
_SUMMARIES = select(*(_DERIVED[f] if f in _DERIVED else getattr(Job, f) for f in JobSummary.model_fields))
_AGE = tuple_(Job.created_at, Job.id)


class JobPage(Value):
    jobs: list[JobSummary]
    next: str | None = None
    """Give this as `after` for the next page."""


@dataclass(frozen=True)
class Filter:
    search: str = ""
    """Each word must be in a job's title or headline, or start its id or its culprit's or suspect's hash."""
    state: State | None = None
    kind: Kind | None = None
    project: str = ""
    commit: str = ""
    submitter: str = ""
    only_open: bool = False
    with_follow_ups: bool = True
    """Their answers show in the jobs that started them."""

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        exact = {Job.state: self.state, Job.kind: self.kind, Job.project: self.project}
        is_a_users = Job.coverage.is_(None) | Job.token_id.is_not(None) | Job.owner.is_not(None)
        conditions = [is_a_users, *(column == value for column, value in exact.items() if value)]
        if self.commit:
            conditions.append(_starts(Job.commit, self.commit.strip().lower()))
        if name := self.submitter.strip():
            conditions.append(Job.token_id.in_(select(Token.id).where(Token.name == name)))
        if self.only_open:
            conditions.append(Job.state.in_(OPEN_STATES))
        if not self.with_follow_ups:
            conditions.append(or_(Job.continues.is_(None), Job.changes.is_not(None), _DERIVED["only"].is_(None)))
        for word in _WORD.findall(_LINK.sub(r"\1", self.search.casefold())):
            hashes = (
                [_starts(Job.id, word), _starts(Job.commit, word), _suspects(word)] if _HASH.fullmatch(word) else []
            )
            conditions.append(or_(Job.words.contains(word, autoescape=True), *hashes))
        return conditions


ALL = Filter()


def _starts(column: InstrumentedAttribute[str | None], digits: str) -> ColumnElement[bool]:
    """A range, so that the index serves it."""
    return column.between(digits, digits.ljust(40, "f"))


def _suspects(digits: str) -> ColumnElement[bool]:
    """Indexes serve the first half, so that few jobs' JSON is read."""
    return and_((Job.kind == "suspect") | Job.state.in_(OPEN_STATES), _SUSPECT.startswith(digits))


def list_jobs(service: Service, wanted: Filter = ALL, after: str = "", limit: int = 50) -> JobPage:
    """Newest first."""
    query = _SUMMARIES.where(*wanted.conditions).order_by(Job.created_at.desc(), Job.id.desc())
    with service.db.read() as session:
        if after:
            last = find_job(session, after)
            query = query.where((last.created_at, last.id) > _AGE)
        rows = session.execute(query.limit(limit + 1)).all()
    jobs = [JobSummary(**dict(zip(JobSummary.model_fields, row, strict=True))) for row in rows[:limit]]
    return JobPage(jobs=jobs, next=jobs[-1].id if len(rows) > limit else None)


def count_jobs(service: Service, wanted: Filter) -> int:
    """It stops one past MOST_COUNTED."""
    some = select(Job.id).where(*wanted.conditions).limit(MOST_COUNTED + 1).subquery()
    with service.db.read() as session:
        return session.execute(select(func.count()).select_from(some)).scalar_one()


def page_before(service: Service, wanted: Filter, first: JobSummary, limit: int = 50) -> str:
    """The `after` of the page of newer jobs. Empty if that is the first page."""
    newer = select(Job.id).where(*wanted.conditions, (first.created_at, first.id) < _AGE)
    with service.db.read() as session:
        return session.scalar(newer.order_by(Job.created_at, Job.id).offset(limit).limit(1)) or ""
