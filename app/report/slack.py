"""A job as a Slack message."""

import re
from typing import Any

from app.model.history import CommitInfo
from app.model.result import JobResult
from app.model.wording import shorten
from app.report.document import document_of

_SECTION_LIMIT = 3000


def slack_message(job: JobResult) -> dict[str, Any]:
    """The culprit first, then the evidence and the link. Foreign text is plain, so that it can mention nobody."""
    document = document_of(job)
    lead = document.error or document.summary or " ".join(document.status[-1:])
    blocks = [{"type": "header", "text": _plain(f"{document.heading}: {document.title}", 150)}]
    if culprit := document.culprit:
        lead = f"{culprit.commit[:12]} {culprit.subject} ({culprit.author})"
        blocks += _commit(culprit, "")
    else:
        blocks += [_section(lead), *(block for each in document.candidates for block in _commit(each, "A candidate: "))]
    failure = document.failure and f"Failure: {shorten(document.failure, 1000)}"
    ran = document.ran and f"This was run: {shorten(document.ran, 1000)}"
    is_reducing = not job.reduction and any(later.only == "reduce" for later in job.follow_ups)
    promise = "The input is being reduced, and the job's page will offer it." if is_reducing else None
    details = [failure, ran, *document.later_answers, promise, *document.evidence, document.advice]
    if document.summary and any(details):
        blocks.append(_section("\n".join(filter(None, details))))
    if job.url:
        blocks.append(_link(job.url, "Open the job"))
    text = _escape(shorten(f"{document.heading}: {lead}", _SECTION_LIMIT))
    return {"text": text, "blocks": blocks, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


def _commit(commit: CommitInfo, role: str) -> list[dict[str, Any]]:
    links = ((commit.url, commit.commit[:12]), (commit.review_url, "Its review"))
    about = _section(f"{role}{shorten(commit.subject, 500)}\n{commit.commit} by {commit.author}")
    return [about, *(_link(url, label) for url, label in links if url)]


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": _plain(text, _SECTION_LIMIT)}


def _link(url: str, label: str) -> dict[str, Any]:
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{_escape(url)}|{label}>", "verbatim": True}]}


def _plain(text: str, limit: int) -> dict[str, Any]:
    if len(text := _escape(text)) > limit:
        text = re.sub(r"&\w*$", "", text[: limit - 1]) + "…"
    return {"type": "plain_text", "text": text, "emoji": False}


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
