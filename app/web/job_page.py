"""A job's page, and all that it reads. The operator can open these to the public."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated

from fastapi import Path, Query, Request, Response
from fastapi.responses import PlainTextResponse, StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.api import jobs as api
from app.api.dependencies import TheFeed, TheService
from app.config import Project
from app.jobs.results import in_full, job_result, read_logs
from app.jobs.service import Service
from app.model.builds.estimate import first_build_of
from app.model.result import OPEN_STATES, JobResult
from app.model.targets import Tree, root_of, tree_of
from app.report.document import document_of
from app.tokens import allows, may_cancel
from app.web import queries, related
from app.web.access import Visitor, page_router, unless_public
from app.web.controls import BUDGETS, in_page_words, with_links
from app.web.next_steps import can_resume, leads_to_commits, overrules_for
from app.web.rendering import page
from app.web.strip import strips_of

router = page_router(unless_public)
_LARGEST_ID = 2**31 - 1
_TREE = "^((revert|pick|merge):[0-9a-f]{40}:){0,40}[0-9a-f]{40}$"
_LISTED_CANDIDATES = 8


@router.get("/jobs/{id}")
def job_page(request: Request, job_id: api.JobId, service: TheService, visitor: Visitor) -> Response:
    job = job_result(service, job_id, brief=True)
    culprit = job.conclusion.commit if job.conclusion else None
    probes = [(step.target, step) for step in job.steps if isinstance(step.target, Tree)]
    last_steps = {tree.key: step.id for tree, step in probes}
    running = {root_of(tree): step for tree, step in probes if step.state == "running" and not job.progress.merges}
    # A job's link is the key to a public page, so the public is shown no other job's.
    is_local, ends, recipe, positions, alike = queries.job_extras(
        service, job.id, [*running], culprit if visitor else None
    )
    may_act = visitor is not None and allows(visitor, "submit")
    project = service.config.projects.get(job.spec.project, Project())
    may_continue = may_act and not is_local
    is_own = visitor is not None and may_cancel(visitor, job.submitter)
    may_resume = may_continue and can_resume(job)
    controls = ("good", "bad", *BUDGETS) if may_resume else ()
    return page(
        request,
        "job.html",
        job=job,
        document=document_of(job),
        live=_may_change(job),
        web=None if is_local else project.web_url,
        strips=strips_of(job, {place: running[commit] for commit, place in positions.items()}),
        last_steps=last_steps,
        alike=alike,
        may_act=may_act,
        may_continue=may_continue,
        may_resume=may_resume,
        leads_to_commits=leads_to_commits(job),
        building=first_build_of(recipe, job.spec) if recipe and job.spec.stop_after == "releases" else None,
        overrules_for=partial(overrules_for, job, ends),
        candidates=_candidates(service, job),
        may_cancel=is_own and job.state in OPEN_STATES,
        may_send=is_own,
        successors=related.successors(service, job) if visitor else [],
        advise=partial(with_links, job_id=job.id, on_this_page=controls) if may_continue else in_page_words,
    )


@router.get("/jobs/{id}/changes", response_class=EventSourceResponse)
async def changes(job: api.TheJob, feed: TheFeed, visitor: Visitor, after: int = -1) -> AsyncIterator[ServerSentEvent]:
    """Only each new version's number: the page then fetches itself again."""
    async with aclosing(feed.follow(job, visitor)) as versions:
        async for job in versions:
            if job.version > after:
                yield ServerSentEvent(data=job.version)
            if not _may_change(job):
                return


@router.get("/jobs/{id}/steps/{step}/log")
def step_log(
    job_id: api.JobId,
    step: Annotated[int, Path(ge=0, le=_LARGEST_ID)],
    service: TheService,
    after: Annotated[int, Query(ge=0, le=_LARGEST_ID)] = 0,
) -> Response:
    pieces = read_logs(service, job_id, step=step, after=after)
    offset = pieces[-1].id if pieces else after
    return PlainTextResponse("".join(piece.text for piece in pieces), headers={"X-Log-Offset": str(offset)})


@router.get("/jobs/{id}/commits/{commit}/log", response_class=PlainTextResponse)
def commit_log(job_id: api.JobId, commit: Annotated[str, Path(pattern=_TREE)], service: TheService) -> str:
    """For a verdict that none of this job's own steps gave."""
    return related.evidence_on(service, job_id, tree_of(commit)) or "Nothing was built or run for this verdict.\n"


class _Text(StreamingResponse):
    media_type = "text/plain"


router.add_api_route("/jobs/{id}/report.md", api.report, response_class=PlainTextResponse)
router.add_api_route("/jobs/{id}/log", api.download_logs, response_class=_Text)
router.add_api_route("/jobs/{id}/files/{name:path}", api.download_file)
router.add_api_route("/jobs/{id}/artifacts/{name}", api.download_artifact)
router.add_api_route("/jobs/{id}/export", api.export_job)


def _candidates(service: Service, job: JobResult) -> list[str | None]:
    """Of many, the first and the last, with None for those between. No worker describes a cancelled job's."""
    if not (end := job.conclusion) or end.commit:
        return []
    if end.candidate_count <= _LISTED_CANDIDATES:
        return [*end.candidates]
    whole = in_full(service, job).conclusion if not end.commits else None
    known = whole.candidates if whole else [info.commit for info in end.commits]
    return [known[0], None, known[-1]]


def _may_change(job: JobResult) -> bool:
    is_sending = any(delivery.state == "pending" for delivery in job.deliveries)
    return job.state in OPEN_STATES or job.awaits_answers or is_sending
