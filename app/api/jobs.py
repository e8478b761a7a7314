"""The routes for jobs."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing
from typing import Annotated

from fastapi import Body, Depends, Header, Path, Query, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.api import examples
from app.api.dependencies import Caller, TheFeed, TheService, guarded_router
from app.api.errors import documented
from app.jobs import listing, results, submission
from app.jobs.exporting import export
from app.jobs.listing import JobPage
from app.jobs.results import LogPiece, in_full, job_result
from app.jobs.resuming import Changes, resume
from app.model.result import OPEN_STATES, JobResult, Kind, State
from app.model.submission import Submission
from app.model.value import AnyCase, Value
from app.report.markdown import markdown_report
from app.tokens import as_seen_by, name_of, require

router = guarded_router("/api/v1/jobs")
_PRINTABLE = r"^[^\x00-\x1f]*$"
_LARGEST_ID = 2**31 - 1
_ATTACHMENT = {"Content-Disposition": "attachment", "X-Content-Type-Options": "nosniff"}

JobId = Annotated[str, Path(alias="id", examples=["3f9c1a7be204"])]
Words = Annotated[str, Query(max_length=300, pattern=r"^[^\x00-\x08\x0e-\x1f]*$")]  # a pasted tab is a space
Step = Annotated[int | None, Query(ge=0, le=_LARGEST_ID, description="Only the log of the step with this id.")]
Brief = Annotated[bool, Query(description="Leave out the conclusion's `candidates` if there are more than 100.")]
IdempotencyKey = Annotated[
    str | None,
    Header(max_length=255, pattern=_PRINTABLE, description="A request repeated with this key returns the same job."),
]


class LogPage(Value):
    pieces: list[LogPiece]
    next: int
    """Give this as `after` to go on. A page without pieces is the end, for now."""


def _job(job_id: JobId, service: TheService) -> JobResult:
    return job_result(service, job_id, brief=True)


def _job_as_asked(job_id: JobId, service: TheService, brief: Brief = False) -> JobResult:
    return job_result(service, job_id, brief=brief)


TheJob = Annotated[JobResult, Depends(_job)]


@router.post("", status_code=201, responses=documented(400, 413))
def submit_job(
    job: Annotated[Submission, Body(openapi_examples=examples.JOBS)],
    service: TheService,
    token: Caller,
    response: Response,
    idempotency_key: IdempotencyKey = None,
) -> JobResult:
    """Start a bisection. Only `command` is required."""
    job_id = submission.submit(service, job, submission.Origin(token.id, idempotency_key))
    response.headers["Location"] = f"{router.prefix}/{job_id}"
    return as_seen_by(token, job_result(service, job_id))


@router.get("", responses=documented(404))
def list_jobs(
    service: TheService,
    token: Caller,
    search: Words = "",
    state: Annotated[State | None, AnyCase] = None,
    kind: Annotated[Kind | None, AnyCase] = None,
    project: Annotated[Words, AnyCase] = "",
    commit: Annotated[Words, AnyCase] = "",
    submitter: Annotated[Words, Query(description="A token's name.")] = "",
    mine: Annotated[bool, Query(description="The same, with this token's name.")] = False,
    after: Words = "",
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
) -> JobPage:
    """Newest first. Each word of `search` must be in a job's title or headline, or start its id or its culprit."""
    wanted = listing.Filter(search, state, kind, project, commit, token.name if mine else submitter)
    return listing.list_jobs(service, wanted, after, limit)


@router.get("/{id}", responses=documented(404))
async def get_job(job: Annotated[JobResult, Depends(_job_as_asked)], token: Caller) -> JobResult:
    return as_seen_by(token, job)


@router.get("/{id}/events", response_class=EventSourceResponse, responses=documented(404))
async def follow_job(
    job: TheJob,
    service: TheService,
    feed: TheFeed,
    token: Caller,
    brief: Brief = False,
    last_event_id: Annotated[int, Header(description="The last id that you saw.")] = -1,
) -> AsyncIterator[ServerSentEvent]:
    """An event `job` with the whole job, now and at each change. The stream ends with the job, or with the token."""
    async with aclosing(feed.follow(job, token)) as versions:
        async for job in versions:
            if job.version > last_event_id:
                shown = job if brief or not job.conclusion else await asyncio.to_thread(in_full, service, job)
                yield ServerSentEvent(event="job", id=str(job.version), data=as_seen_by(token, shown))
            if job.state not in OPEN_STATES:
                return


@router.post("/{id}/cancel", responses=documented(404))
def cancel_job(job_id: JobId, service: TheService, token: Caller, brief: Brief = False) -> JobResult:
    """Stop a job. It keeps the range narrowed so far. Another token's job needs the scope `admin`."""
    submission.cancel(service, job_id, by=token)
    return as_seen_by(token, job_result(service, job_id, brief=brief))


@router.post("/{id}/resume", status_code=201, responses=documented(400, 404, 413))
def resume_job(
    job_id: JobId,
    service: TheService,
    token: Caller,
    changes: Annotated[Changes, Body(openapi_examples=examples.CHANGES)] = Changes(),  # noqa: B008
    idempotency_key: IdempotencyKey = None,
) -> JobResult:
    """Start a new job from this one's evidence: to go on, widen the range, overrule a verdict or find the fix.

    With `only`, it finds the pass or reduces the input. Another token's job needs the scope `read` too.
    """
    with service.db.read() as session:
        if name_of(session, submission.find_job(session, job_id).token_id) != token.name:
            require(token, "read")
    successor = resume(service, job_id, changes, submission.Origin(token.id, idempotency_key))
    return as_seen_by(token, job_result(service, successor))


@router.get("/{id}/logs", responses=documented(404))
def read_logs(
    job_id: JobId, service: TheService, step: Step = None, after: Annotated[int, Query(ge=0, le=_LARGEST_ID)] = 0
) -> LogPage:
    """What the job's steps have printed, also while they run."""
    pieces = results.read_logs(service, job_id, step=step, after=after, limit=200)
    return LogPage(pieces=pieces, next=pieces[-1].id if pieces else after)


class _Text(StreamingResponse):
    media_type = "text/plain"


@router.get("/{id}/logs/raw", response_class=_Text, responses=documented(404))
def download_logs(job: TheJob, service: TheService, step: Step = None) -> Iterator[str]:
    """The log as plain text. Without `step`, each step's log follows its title."""
    for found in job.steps:
        if step in (None, found.id) and (pieces := results.read_logs(service, job.id, step=found.id)):
            text = "".join(piece.text for piece in pieces)
            yield text if step else f"==> {found.title}\n{text.rstrip()}\n"


class _Bytes(Response):
    media_type = "application/octet-stream"


@router.get("/{id}/files/{name:path}", response_class=_Bytes, responses=documented(404))
def download_file(job_id: JobId, name: str, service: TheService) -> Response:
    """One of the job's `files`, as it was submitted."""
    return _Bytes(results.job_file(service, job_id, name), headers=_ATTACHMENT)


@router.get("/{id}/artifacts/{name}", response_class=_Bytes, responses=documented(404))
def download_artifact(job_id: JobId, name: str, service: TheService) -> Response:
    """One of the `files` of the job's `explanation` or `reduction`."""
    return _Bytes(results.artifact(service, job_id, name), headers=_ATTACHMENT)


@router.get("/{id}/export", response_class=_Bytes, responses=documented(404))
def export_job(job_id: JobId, service: TheService) -> Response:
    """A zip file of the job's files, a job.toml, and its criterion as a script for `git bisect run` and reducers."""
    return _Bytes(export(service, job_id), headers=_ATTACHMENT)


@router.get("/{id}/report.md", response_class=PlainTextResponse, responses=documented(404))
def report(job: TheJob) -> str:
    """The job as Markdown, for a comment."""
    return markdown_report(job)
