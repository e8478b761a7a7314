"""The route that reads a bug report."""

from typing import Annotated

from fastapi import Body
from pydantic import ConfigDict

from app.api import examples
from app.api.dependencies import guarded_router
from app.api.errors import documented
from app.intake.draft import draft_report
from app.intake.model import Draft
from app.model.value import Value

router = guarded_router("/api/v1/drafts")


class Report(Value):
    model_config = ConfigDict(extra="forbid")

    title: str = ""
    body: str
    """Markdown, plain text, a mail from llvm-bugs, or the URL of an issue."""
    offline: bool = False
    """Follow no link."""


@router.post("", responses=documented(400, 413))
def draft_job(report: Annotated[Report, Body(openapi_examples=examples.REPORTS)]) -> Draft:
    """Read a bug report into a job, and list what is missing. Nothing is run or stored."""
    return draft_report(report.title, report.body, offline=report.offline)
