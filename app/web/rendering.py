"""Templates, and how they write numbers and times."""

from datetime import datetime
from itertools import groupby
from typing import Any
from urllib.parse import quote

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from app.db.models import now
from app.model.result import OPEN_STATES
from app.report import sentences
from app.report.merges import entering
from app.tokens import allows
from app.web import controls
from app.web.access import secured, signed_in_as


def _ago(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    if seconds < 60:
        return "just now"
    if seconds < 86_400:
        return f"{seconds // 60:.0f} min ago" if seconds < 3600 else f"{seconds // 3600:.0f} h ago"
    return f"{moment:%Y-%m-%d}"


def _against(text: str, other: str | None) -> list[tuple[bool, str]]:
    """The text in stretches of lines, each with whether the other text lacks them."""
    lines = text.splitlines(keepends=True)
    shared = set((text if other is None else other).splitlines(keepends=True))
    return [(differs, "".join(stretch)) for differs, stretch in groupby(lines, lambda line: line not in shared)]


templates = Environment(
    loader=PackageLoader("app.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.globals |= {"first_build": sentences.first_build, "entering": entering, "OPEN_STATES": OPEN_STATES}
templates.globals |= {"allows": allows, "LABELS": controls.LABELS, "BUDGETS": controls.BUDGETS}
templates.filters |= {
    "in_page_words": controls.in_page_words,
    "verdict": sentences.verdict,
    "ago": _ago,
    "against": _against,
    "duration": sentences.duration,
    "number": "{:,}".format,
    "counted": sentences.counted,
    "channel": lambda name: {"github": "GitHub", "slack-suspect": "Slack (suspect)"}.get(name, name.capitalize()),
}


def _address(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return quote(request.scope["path"]) + (f"?{query}" if query else "")


def page(request: Request, template: str, status: int = 200, **context: Any) -> HTMLResponse:
    context |= {
        "path": request.scope["path"],
        "address": _address(request),
        "visitor": getattr(request.state, "token", None),
    }
    return HTMLResponse(templates.get_template(template).render(context), status)


def go_to(location: str) -> JSONResponse:
    """The answer to a form that worked."""
    return JSONResponse({"location": location})


def refusal(errors: dict[str, str], status: int = 422) -> JSONResponse:
    """The answer to a form that did not: a sentence for each field, or under "" for the whole."""
    return JSONResponse({"errors": errors}, status)


def error_page(request: Request, status: int, message: str) -> Response:
    if request.method not in ("GET", "HEAD"):
        return secured(refusal({"": message}, status))
    if status == 401:
        return secured(RedirectResponse(f"/sign-in?next={quote(_address(request))}", 303))
    request.state.token = signed_in_as(request)
    heading = {403: "Not allowed", 404: "Not found", 429: "Too many requests"}.get(status, "That did not work")
    return secured(page(request, "problem.html", status, heading=heading, message=message))
