"""The bot's slow work, done from the database: rights, reading, starting the job and keeping one comment current."""

import hashlib
import logging
import secrets
import time
from datetime import timedelta
from typing import get_args

from sqlalchemy import exists, func, select, update
from sqlalchemy.orm import aliased

from app.bot.catching_up import catch_up
from app.bot.github import MAX_COMMENT_CHARACTERS, App, GoneError, Repository
from app.bot.reading import ROLE_UNKNOWN, not_started, read_request
from app.bot.settings import BotSettings, Role
from app.db.github import BotRequest, BotTurn, RequestState
from app.db.models import Job, now
from app.errors import InputError
from app.intake.links import replies_among
from app.jobs.results import job_result
from app.jobs.service import Service
from app.jobs.submission import Origin, cancel, files_of, submit
from app.model.result import OPEN_STATES
from app.model.submission import Submission
from app.notify.outbox import DeliveryError
from app.report.markdown import markdown_report

logger = logging.getLogger(__name__)

_TURN = timedelta(seconds=120)  # longer than any stretch between two saves: GitHub's calls, or a report's links
_BETWEEN_WRITES = 1
_BETWEEN_LOOKS = 120
_LONGEST_PAUSE_SECONDS = 600
# At the default of 60 s, all issues together get at most 240 progress edits an hour. GitHub allows 500 writes.
_PROGRESS_EDITS_PER_INTERVAL = 4


class _TurnLostError(Exception):
    """This server stalled, and another has taken over."""


def configured_bot(service: Service) -> "Bot | None":
    settings = BotSettings.if_configured()
    return Bot(service, settings) if settings else None


class Bot:
    def __init__(self, service: Service, settings: BotSettings) -> None:
        service.config.project(settings.github_project)
        self._service, self._settings, self._db = service, settings, service.db
        self._name = secrets.token_hex(8)
        self._next_look = time.monotonic()
        self._credential: App | str = settings.github_token.get_secret_value() if settings.github_token else ""
        if settings.github_app_id and settings.github_app_key_file:
            self._credential = App(settings.github_app_id, settings.github_app_key_file)

    def work(self) -> None:
        """Look for missed requests when that is due, and take one as far as it goes. Safe in any number of servers."""
        look = time.monotonic() >= self._next_look
        if not (look or self._next_request()) or not self._take_turn():
            return
        pause: float = _BETWEEN_WRITES
        try:
            if look and (wait := self._look()):
                pause = wait
            elif request := self._next_request():  # again, since another server may just have dealt with it
                pause = self._attempt(request) or pause
        except _TurnLostError:
            logger.warning("Another server took over the GitHub bot's work")
        finally:
            with self._db.write() as session:
                release = update(BotTurn).where(BotTurn.holder == self._name)
                session.execute(release.values(holder=None, free_at=now() + timedelta(seconds=pause)))

    def _look(self) -> float | None:
        """Returns how long GitHub wants to be left alone."""
        self._next_look = time.monotonic() + _BETWEEN_LOOKS
        for name in self._settings.github_repositories:
            try:
                catch_up(self._db, self._settings, self._repository(name))
            except DeliveryError as error:
                logger.warning("Missed requests on %s will be looked for later. %s", name, error)
                if error.retry_after:
                    return error.retry_after
        return None

    def _repository(self, name: str, installation: int | None = None) -> Repository:
        return Repository(self._settings.github_api_url, name, self._credential, installation)

    def _next_request(self) -> BotRequest | None:
        """New requests and results come before progress. Those on one issue are answered in their order."""
        earlier, later = aliased(BotRequest), aliased(Job)
        same_issue = (earlier.repository == BotRequest.repository) & (earlier.issue == BotRequest.issue)
        waits = exists().where(same_issue, earlier.id < BotRequest.id, earlier.state.in_(("asked", "read")))
        job_runs = exists().where(Job.id == BotRequest.job_id, Job.state.in_(OPEN_STATES))
        shown = BotRequest.state == "shown"
        urgent = (BotRequest.state.in_(("asked", "read")) & ~waits) | (shown & ~job_runs)
        follow_up_runs = exists().where(later.continues == BotRequest.job_id, later.state.in_(OPEN_STATES))
        urgent |= (BotRequest.state == "awaiting") & ~follow_up_runs
        interval = timedelta(seconds=self._settings.github_progress_seconds)
        due = select(BotRequest).where(BotRequest.not_before <= now()).limit(1)
        with self._db.read() as session:
            if request := session.scalar(due.where(urgent).order_by(BotRequest.id)):
                return request
            latest = session.scalar(select(func.max(BotRequest.shown_at)).where(shown))
            if latest is None or latest > now() - interval / _PROGRESS_EDITS_PER_INTERVAL:
                return None
            stale = shown & (BotRequest.shown_at <= now() - interval)
            return session.scalar(due.where(stale).order_by(BotRequest.shown_at))

    def _take_turn(self) -> bool:
        claim = update(BotTurn).where(BotTurn.free_at <= now()).values(holder=self._name, free_at=now() + _TURN)
        with self._db.write() as session:
            return session.scalar(claim.returning(BotTurn.id)) is not None

    def _save(self, *requests: BotRequest) -> None:
        """Only while the turn is still this server's, which it extends."""
        renewal = update(BotTurn).where(BotTurn.holder == self._name).values(free_at=now() + _TURN)
        with self._db.write() as session:
            if session.scalar(renewal.returning(BotTurn.id)) is None:
                raise _TurnLostError
            for request in requests:
                session.merge(request)

    def _attempt(self, request: BotRequest) -> float | None:
        """Returns how long GitHub wants to be left alone."""
        # Counted as failed from the start, so that not even a request that kills the server holds up the others.
        request.attempts += 1
        request.not_before = now() + timedelta(seconds=min(2 ** min(request.attempts, 20), _LONGEST_PAUSE_SECONDS))
        self._save(request)
        github = self._repository(request.repository, request.installation)
        try:
            if request.state == "asked":
                self._read(request, github)
            if request.state not in ("refused", "done"):
                self._show(request, github)
        except DeliveryError as error:
            outcome = "is given up" if error.lasting else "will be tried again"
            logger.warning("The request on %s#%s %s. %s", request.repository, request.issue, outcome, error)
            request.state = "failed" if error.lasting else request.state
            self._save(request)
            return error.retry_after
        request.attempts, request.not_before = 0, now()
        self._save(request)
        return None

    def _read(self, request: BotRequest, github: Repository) -> None:
        if (allowed := self._may_ask(request, github)) is False:
            logger.info("%s may not start a job on %s#%s", request.sender, request.repository, request.issue)
            request.state, request.body, request.comment = "refused", "", ""
            return
        replies = replies_among(github.comments_on(request.issue)) if allowed else []
        self._save()
        with self._db.read() as session:
            answered = select(BotRequest).filter_by(repository=request.repository, issue=request.issue)
            answered = answered.where(BotRequest.id < request.id, BotRequest.understood != "").order_by(
                BotRequest.id.desc()
            )
            earlier = session.scalars(answered.limit(1)).all()
        if any(before.created_at > request.created_at for before in earlier):  # found late, and overtaken
            request.state, request.body, request.comment = "done", "", ""
            return
        for before in earlier:  # this request takes over the comment, and the job unless it starts its own
            request.comment_id, request.job_id, before.state = before.comment_id, before.job_id, "done"
        try:
            project = self._settings.github_project
            submission, request.understood = (
                read_request(request, project, replies) if allowed else (None, ROLE_UNKNOWN)
            )
            if submission:
                self._start(request, submission)
        except InputError as error:
            request.understood = not_started(str(error))
        request.state, request.body, request.comment = "read", "", ""
        self._save(request, *earlier)

    def _may_ask(self, request: BotRequest, github: Repository) -> bool | None:
        """None if GitHub refuses to tell."""
        roles = get_args(Role)
        try:
            return bool(github.roles_of(request.sender) & set(roles[roles.index(self._settings.github_role) :]))
        except DeliveryError as error:
            if not error.lasting:
                raise
            logger.warning("The role of %s in %s cannot be checked. %s", request.sender, request.repository, error)
            return None

    def _start(self, request: BotRequest, submission: Submission) -> None:
        """An issue has one open job. Asking for the same again leaves it running."""
        with self._db.read() as session:
            running = session.scalar(select(Job).where(Job.id == request.job_id, Job.state.in_(OPEN_STATES)))
            asked = running and (running.submitted_spec, files_of(session, running.id))
            if asked == (submission.spec, submission.files):
                return
        request.job_id = submit(self._service, submission, Origin(idempotency_key=f"github:{request.marker}"))
        if running:
            cancel(self._service, running.id)

    def _show(self, request: BotRequest, github: Repository) -> None:
        job = job_result(self._service, request.job_id) if request.job_id else None
        marker = f"<!-- culprit {request.marker} -->"
        parts = [markdown_report(job).strip() if job else "", request.understood]
        parts = parts[::-1] if request.understood.startswith("#") else parts  # why nothing started comes first
        body = _within_limit(marker, [part for part in parts if part])
        if (digest := hashlib.sha256(body.encode()).hexdigest()) != request.shown_digest:
            self._write(request, github, marker, body)
        request.shown_digest, request.shown_at = digest, now()
        ended: RequestState = "awaiting" if job and job.awaits_answers else "done"
        request.state = "shown" if job and job.state in OPEN_STATES else ended

    def _write(self, request: BotRequest, github: Repository, marker: str, body: str) -> None:
        if request.comment_id:
            try:
                return github.edit_comment(request.comment_id, body)
            except GoneError:
                if request.state in ("shown", "awaiting"):  # someone deleted it, and has not asked again
                    raise
        request.comment_id = github.find_comment(request.issue, marker, request.created_at - timedelta(hours=1))
        self._save(request)
        if request.comment_id:
            return github.edit_comment(request.comment_id, body)
        request.comment_id = github.add_comment(request.issue, body)
        return None


def _within_limit(marker: str, parts: list[str]) -> str:
    """Drops whole parts. A cut could end inside a fence, or leave one open."""
    while len(body := "\n\n".join([marker, *parts])) > MAX_COMMENT_CHARACTERS:
        parts = parts[:-1]
    return body
