"""What can be done to a job from its page."""

from functools import partial
from typing import Annotated, Any

from fastapi import Form, Path, Response

from app.api.dependencies import Caller, TheService
from app.db.models import Token
from app.errors import ForbiddenError, InputError
from app.jobs import resuming, submission
from app.jobs.resuming import Changes
from app.jobs.service import Service
from app.jobs.submission import find_job
from app.model.result import OPEN_STATES
from app.notify import redelivery
from app.tokens import may_cancel, name_of
from app.web.access import always, page_router
from app.web.errors import at_controls, checked
from app.web.fields import budget_from
from app.web.rendering import go_to
from app.web.repeats import start_once
from app.web.uploads import Sent, values_in

router = page_router(always)


@router.post("/jobs/{job_id}/cancel")
def cancel(job_id: str, service: TheService, token: Caller) -> Response:
    submission.cancel(service, job_id, by=token)
    return go_to(f"/jobs/{job_id}")


@router.post("/jobs/{job_id}/overrule/{commit:path}")
def overrule(job_id: str, commit: str, verdict: Annotated[str, Form()], service: TheService, token: Caller) -> Response:
    """A job that is still open gives way to the new one, once that is accepted."""
    changes = Changes.read({"overrule": {commit: verdict}}, "The verdict")
    with service.db.read() as session:
        job = find_job(session, job_id)
        if job.state in OPEN_STATES and not may_cancel(token, name_of(session, job.token_id)):
            raise ForbiddenError("This job is someone else's, and still open; overrule it once it has ended.")
    successor = _go_on(service, job_id, changes, token)
    submission.cancel(service, job_id)
    return go_to(f"/jobs/{successor}")


@router.post("/jobs/{job_id}/resume")
def resume(job_id: str, form: Sent, service: TheService, token: Caller) -> Response:
    values = values_in(form)
    given: dict[str, Any] = {
        name: values.get(name) or None
        for name in ("good", "bad", "find", "stop_after", "only", "sanitize", "revert", "cherry_pick")
    }
    changes = checked(Changes, given | {"budget": budget_from(values) or None}, values)
    try:
        return go_to(f"/jobs/{_go_on(service, job_id, changes, token)}")
    except InputError as error:
        raise at_controls(error, values) from None


@router.post("/jobs/{job_id}/send/{channel}")
def send_again(
    job_id: str, channel: Annotated[str, Path(pattern=r"^[\w-]+$")], service: TheService, token: Caller
) -> Response:
    redelivery.send_again(service, job_id, channel, token)
    return go_to(f"/jobs/{job_id}")


def _go_on(service: Service, job_id: str, changes: Changes, token: Token) -> str:
    """Once that job has ended, the same request may get another answer: trunk moves on."""
    request = job_id, changes.model_dump_json(exclude_unset=True)
    start = partial(resuming.resume, service, job_id, changes)
    return start_once(service, token.id, request, start, while_open=True)
