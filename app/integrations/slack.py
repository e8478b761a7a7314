"""Tells Slack how a job ended."""

from http.client import HTTPException
from typing import Any

from slack_sdk.webhook import WebhookClient

from app.domain.result import JobResult
from app.domain.wording import evidence, heading
from app.jobs.outbox import DeliveryError, Sender

_SECTION_LIMIT = 3000


def webhook_sender(url: str) -> Sender:
    client = WebhookClient(url, timeout=20, retry_handlers=[])

    def send(job: JobResult) -> None:
        try:
            response = client.send_dict(message(job))
        except (OSError, HTTPException) as error:
            raise DeliveryError(f"Slack cannot be reached ({type(error).__name__}).") from None
        if response.status_code != 200:
            wait = str({name.lower(): value for name, value in response.headers.items()}.get("retry-after", ""))
            raise DeliveryError(
                f"Slack answered {response.status_code} {response.body[:200]}",
                lasting=400 <= response.status_code < 500 and response.status_code != 429,
                retry_after=int(wait) if wait.isdecimal() else None,
            )

    return send


def message(job: JobResult) -> dict[str, Any]:
    """The culprit first, then the evidence and the link. Foreign text is plain, so that it can mention nobody."""
    conclusion = job.conclusion
    lead = job.error.message if job.error else conclusion.summary if conclusion else ""
    blocks = [{"type": "header", "text": _plain(f"{heading(job)}: {job.title}", 150)}]
    if not (conclusion and conclusion.commit):
        blocks.append(_section(lead))
    for commit in conclusion.commits if conclusion else ():
        blocks.append(_section(f"{commit.subject}\n{commit.commit} by {commit.author}"))
        if commit.url:
            blocks.append(_link(commit.url, commit.commit[:12]))
        if conclusion and conclusion.commit:
            lead = f"{commit.commit[:12]} {commit.subject} ({commit.author})"
    if conclusion:
        failure = job.progress.failure and f"Failure: {job.progress.failure[:1000]}"
        if details := "\n".join(filter(None, [failure, *evidence(conclusion), conclusion.advice])):
            blocks.append(_section(details))
    if job.url:
        blocks.append(_link(job.url, "Open the job"))
    return {"text": _escape(f"{heading(job)}: {lead}"[:_SECTION_LIMIT]), "blocks": blocks, "unfurl_links": False}


def _section(text: str) -> dict[str, Any]:
    return {"type": "section", "text": _plain(text, _SECTION_LIMIT)}


def _link(url: str, label: str) -> dict[str, Any]:
    return {"type": "context", "elements": [{"type": "mrkdwn", "text": f"<{_escape(url)}|{label}>", "verbatim": True}]}


def _plain(text: str, limit: int) -> dict[str, Any]:
    text = _escape(text)
    return {"type": "plain_text", "text": text if len(text) <= limit else f"{text[: limit - 1]}…", "emoji": False}


def _escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
