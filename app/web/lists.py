"""The list of jobs, and the page of nodes and the queue."""

from typing import Any, get_args

from fastapi import Request, Response

from app.api.dependencies import TheService
from app.api.jobs import Words
from app.errors import InputError
from app.jobs.listing import MOST_COUNTED, Filter, count_jobs, list_jobs, page_before
from app.model.result import Kind
from app.web import queries
from app.web.access import always, page_router
from app.web.rendering import page

router = page_router(always)
_OUTCOMES = {
    "open": "Running or waiting",
    "culprit": "Found",
    "suspect": "Suspect",
    "range": "Range",
    "not_reproduced": "Not reproduced",
    "no_good_revision": "No good revision",
    "inconclusive": "Inconclusive",
    "releases": "Releases",
    "explained": "Pass",
    "reduced": "Reduction",
    "failed": "Failed",
    "cancelled": "Cancelled",
}


@router.get("/jobs")
def jobs_page(
    request: Request,
    service: TheService,
    search: Words = "",
    show: Words = "",
    project: Words = "",
    commit: Words = "",
    submitter: Words = "",
    after: Words = "",
) -> Response:
    if show and show not in _OUTCOMES:
        raise InputError(f"There is no filter {show!r}; choose from {', '.join(_OUTCOMES)}.")
    outcome: dict[str, Any] = {"state": "finished", "kind": show}
    if show not in get_args(Kind):
        outcome = {"only_open": True} if show == "open" else {"state": show}
    filters = {"search": search, "project": project, "commit": commit, "submitter": submitter, "show": show}
    wanted = Filter(search, project=project, commit=commit, submitter=submitter, with_follow_ups=False, **outcome)
    found = list_jobs(service, wanted, after)
    return page(
        request,
        "jobs.html",
        page=found,
        filters={name: value for name, value in filters.items() if value},
        outcomes=_OUTCOMES,
        projects=service.config.project_names,
        count=count_jobs(service, wanted) if after or found.next else len(found.jobs),
        most_counted=MOST_COUNTED,
        newer=page_before(service, wanted, found.jobs[0]) if after and found.jobs else None,
        still_open=queries.open_among(service, found.jobs),
        sharing=queries.jobs_per_culprit(service, found.jobs),
    )


@router.get("/nodes")
def nodes_page(request: Request, service: TheService) -> Response:
    return page(request, "nodes.html", fleet=queries.fleet(service))
