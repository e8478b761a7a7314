"""The form, and what it asks the server while it is filled in."""

import secrets
from collections.abc import Mapping
from typing import NamedTuple

from fastapi import Request, Response
from fastapi.responses import RedirectResponse
from starlette.datastructures import FormData

from app.api.dependencies import Caller, TheService
from app.errors import ForbiddenError, InputError, NotFoundError
from app.intake.draft import draft_report
from app.jobs.checking import recipe_of
from app.jobs.results import job_result
from app.jobs.service import Service
from app.jobs.submission import submit
from app.model.builds.estimate import first_build_seconds
from app.model.builds.needs import Needs, infer_needs
from app.model.nodes import Requirements
from app.model.spec import Budget, JobSpec
from app.model.submission import MAX_FILE_BYTES, MAX_FILES, TOO_LARGE, Submission
from app.queue.waiting import wait_for_node
from app.report.sentences import waiting_for
from app.tokens import allows
from app.web import prefill, queries
from app.web.access import always, page_router
from app.web.errors import FieldError, at_controls, checked
from app.web.fields import job_from, values_from
from app.web.prefill import Prefill
from app.web.rendering import go_to, page, templates
from app.web.repeats import start_once
from app.web.uploads import Sent, files_in, values_in

router = page_router(always)
# A half-written revision or pattern should not hide what will be built.
_PLANNED_FROM = (
    "project", "stop_after", "kind", "repository", "lit", "command", "run", "control", "gpu", "any_failure", "tools",
    "backends", "no_assertions", "build_releases",
)  # fmt: skip
_FROM_FILES = ("title", "command", "run", "bad", "timeout")


class Preview(NamedTuple):
    spec: JobSpec
    needs: Needs
    recipe: str | None
    waits_for: str | None

    @property
    def cpu_seconds(self) -> float:
        return first_build_seconds(self.needs)


@router.get("/")
def form_page(request: Request, service: TheService, token: Caller, again: str = "") -> Response:
    if not allows(token, "submit"):
        if not again:
            return RedirectResponse("/jobs", 303)
        raise ForbiddenError("This token may read jobs, but not start them; ask the operator for the scope 'submit'.")
    earlier = job_result(service, again) if again else None
    return page(
        request,
        "form.html",
        earlier=earlier,
        key=secrets.token_hex(16),
        start=(prefill.from_job(service, earlier) if earlier else Prefill()).model_dump_json(),
        examples=prefill.examples(),
        refs=queries.known_revisions(service),
        projects={name: service.config.project(name) for name in service.config.project_names},
        source_hosts=service.config.sources.hosts,
        has_slack_bot=bool(service.settings.slack_bot_token),
        gpus=queries.known_gpus(service),
        plan=None,
        max_bytes=MAX_FILE_BYTES,
        max_files=MAX_FILES,
        too_large=f"the files {TOO_LARGE}.",
        default_budget=Budget(),
        default_timeout=JobSpec.model_fields["timeout"].default,
    )


@router.get("/form/examples/{name}")
def example(name: str) -> Prefill:
    if name not in prefill.examples():
        raise NotFoundError("There is no such example; choose one on the form.")
    return prefill.from_example(prefill.examples()[name])


@router.post("/form/draft")
def draft(form: Sent) -> Prefill:
    title, report = (values_in(form).get(name, "") for name in ("title", "report"))
    if not report.strip():
        raise FieldError({"report": "There is nothing to read; paste a report or an issue's URL."})
    try:
        # The browser made each line's end two characters, which would count against the report's size.
        return prefill.from_draft(draft_report(title, report.replace("\r\n", "\n")))
    except InputError as error:
        raise FieldError({error.field or "report": str(error)}) from None


@router.get("/form/mistakes/{job_id}")
def mistakes(job_id: str, service: TheService) -> dict[str, dict[str, str]]:
    """For a form that the user comes back to, after its job has failed."""
    return {"errors": prefill.from_job(service, job_result(service, job_id)).errors}


@router.post("/form/plan")
def plan(form: Sent, service: TheService) -> dict[str, object]:
    """`implied` has what empty fields will be, for a repository or for files of a kind that Culprit knows."""
    preview, implied = _plan(service, form), {}
    if preview and not (preview.spec.lit or values_in(form).get("command", "").strip()):
        implied = values_from(preview.spec.model_dump(mode="json", include={*_FROM_FILES}, exclude_defaults=True))
    html = templates.get_template("plan.html").render(plan=preview)
    return {"html": html, "implied": {name: implied[name] for name in _FROM_FILES if name in implied}}


@router.post("/jobs")
def start(form: Sent, service: TheService, token: Caller) -> Response:
    values = values_in(form)
    job = checked(Submission, job_from(values) | {"files": files_in(service, form)}, values)
    # The form's key tells a repeated request from the same job, written anew.
    key = values.get("key") or secrets.token_hex()
    request: list[str | bytes] = [key, job.spec.model_dump_json(), *job.files, *job.files.values()]
    try:
        return go_to(f"/jobs/{start_once(service, token.id, request, lambda origin: submit(service, job, origin))}")
    except InputError as error:
        raise at_controls(error, values) from None


def _plan(service: Service, form: FormData) -> Preview | None:
    values = values_in(form)
    basis = {name: values.get(name, "") for name in _PLANNED_FROM}
    attempts: list[Mapping[str, str]] = [values, basis, basis | {"gpu": "", "tools": "", "backends": ""}]
    files = files_in(service, form)
    spec = next(filter(None, (_spec_or_none(each, files) for each in attempts)), None)
    if spec is None:
        return None
    needs = infer_needs(spec, files)
    with service.db.read() as session:
        wait = wait_for_node(Requirements(gpus=spec.gpu), service.nodes_for(session, None))
    return Preview(spec, needs, recipe_of(service, spec.project), waiting_for(wait))


def _spec_or_none(values: Mapping[str, str], files: Mapping[str, bytes]) -> JobSpec | None:
    try:
        job = job_from(values)
        return checked(Submission, job if "command" in job else job | {"files": files}, values).spec
    except FieldError:
        return None
