"""What the form can be filled with: an example, a report's draft, or an earlier job."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from sqlalchemy import func, select

from app.db.models import JobFile
from app.errors import InputError
from app.intake.model import GUESS, Draft
from app.jobs.service import Service
from app.model.result import JobResult
from app.model.value import Value
from app.web.controls import in_page_words
from app.web.errors import at_controls
from app.web.fields import values_from

# A draft's questions are put to a reporter. Here each stands at the field that answers it.
_QUESTIONS = {
    "source": ("files", "The input includes a header that the report does not hold; drop it here if it is needed."),
    "command": ("command", "The command is missing; give the one that shows the failure."),
    "check": ("bad_output", "Nothing tells a good run from a bad one; fill this in, or make the program fail."),
}


class FormFile(Value):
    name: str
    text: str | None = None
    base64: str | None = None
    kept: str | None = None
    """Its name in the earlier job, from which the server takes it unless it is edited."""
    size: int = 0


class Prefill(Value):
    values: dict[str, str] = {}
    files: list[FormFile] = []
    origins: dict[str, str] = {}
    notes: list[str] = []
    errors: dict[str, str] = {}


@cache
def examples() -> dict[str, dict[str, Any]]:
    return tomllib.loads(files("app.web").joinpath("examples.toml").read_text(encoding="utf-8"))


def from_example(example: dict[str, Any]) -> Prefill:
    job = example["job"] | {"project": "llvm"}
    return Prefill(values=values_from(job), files=_files_in(job), notes=[example["about"]])


def from_draft(draft: Draft) -> Prefill:
    origins = {
        name: origin if origin == GUESS else f"from {origin}"
        for name, origin in draft.origins.items()
        if not name.startswith("files/")
    }
    sources = [f"{key[6:]} from {origin}" for key, origin in draft.origins.items() if key.startswith("files/")]
    if "bad_when" in origins:
        origins["bad_output"] = origins["bad_when"]
    notes = [f"The report's failure: {draft.signature}"] if draft.signature else []
    if not draft.bisectable:
        notes.append("The report describes no behaviour to search for.")
    if "command" in draft.guessed:
        notes.append("The report gives no command, so this one is a guess; check it.")
    origins |= {end: "not in the report" for end in ("good", "bad") if end in draft.questions}
    notes += map(in_page_words, draft.notes)
    errors = dict(_QUESTIONS[name] for name in draft.questions if name in _QUESTIONS)
    if draft.why_no_input:
        errors["files"] = f"{draft.why_no_input} Drop it here, or use “Choose files” or “Write a file”."
    return Prefill(
        values=values_from(draft.job),
        files=_files_in(draft.job),
        origins=origins | {"files": ", ".join(sources)},
        notes=notes or ["The report was read." if errors else "The report holds all that is needed."],
        errors=errors,
    )


def from_job(service: Service, job: JobResult) -> Prefill:
    query = select(JobFile.name, func.length(JobFile.content)).where(JobFile.job_id == job.id)
    with service.db.read() as session:
        rows = session.execute(query.order_by(JobFile.name)).all()
    # A callback is its submitter's, and may hold a secret.
    values = values_from(job.spec.model_dump(mode="json", exclude_defaults=True, exclude={"callback"}))
    wrong = InputError(job.error.message, job.error.field) if job.error and job.error.kind == "input" else None
    return Prefill(
        values=values | {"project": job.spec.project},
        files=[FormFile(name=name, kept=name, size=size) for name, size in rows],
        errors=at_controls(wrong, values).errors if wrong else {},
    )


def _files_in(job: dict[str, Any]) -> list[FormFile]:
    return [
        FormFile(name=name, text=content) if isinstance(content, str) else FormFile(name=name, base64=content["base64"])
        for name, content in job.get("files", {}).items()
    ]
