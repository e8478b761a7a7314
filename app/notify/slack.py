"""Tells Slack how a job ended, and of a suspect before that."""

import logging
import re
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from app.model.result import OPEN_STATES, JobResult
from app.notify.outbox import LONGEST_TIMEOUT_SECONDS, DeliveryError, UnansweredError
from app.report.sentences import evidence, heading, later_answers, suspicion
from app.settings import Settings

_SECTION_LIMIT = 3000
# The Web API reports these with the status 200, like the errors that last.
_PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited")
_SILENT = logging.Logger("slack", logging.CRITICAL)  # the outbox logs each failure, with its job
_CLIENT: dict[str, Any] = {"timeout": LONGEST_TIMEOUT_SECONDS, "retry_handlers": [], "logger": _SILENT}


def tell_slack(settings: Settings, job: JobResult) -> None:
    """Only a bot can choose its channel."""
    channel = job.spec.slack_channel or settings.slack_channel
    try:
        if channel and settings.slack_bot_token:
            bot = WebClient(settings.slack_bot_token.get_secret_value(), f"{settings.slack_api_url}/", **_CLIENT)
            bot.chat_postMessage(channel=channel, **message(job))
        elif settings.slack_webhook_url:
            answer = WebhookClient(settings.slack_webhook_url.get_secret_value(), **_CLIENT).send_dict(message(job))
            if answer.status_code != 200:
                raise _refusal(answer.status_code, answer.body, answer.headers)
        else:
            raise DeliveryError("The job names no channel, and CULPRIT_SLACK_CHANNEL is not set.")
    except SlackApiError as error:
        raise _refusal(error.response.status_code, str(error.response.get("error")), error.response.headers) from None
    except TimeoutError:  # urllib wraps those that come before the request is out in a URLError
        raise UnansweredError("Slack took the message and did not answer; it may have been posted.") from None
    except (OSError, HTTPException, ValueError) as error:  # its text may hold the webhook's URL
        raise DeliveryError(f"Slack cannot be reached ({type(error).__name__}).") from None


def tell_of_suspect(settings: Settings, job: JobResult) -> None:
    """Unless the news is old by now."""
    if job.state in OPEN_STATES and job.progress.suspect:
        tell_slack(settings, job)


def _refusal(status: int, word: str, headers: Mapping[str, object]) -> DeliveryError:
    word = word.strip() if re.fullmatch(r"\w{1,80}\s*", word) else ""  # a proxy's page may quote the URL
    error = DeliveryError.of_answer(f"Slack answered {word or status}.", status, headers)
    error.lasting &= word not in _PASSING and (bool(word) or status != 200)
    error.for_all = status == 429
    return error


def message(job: JobResult) -> dict[str, Any]:
    """The culprit first, then the evidence and the link. Foreign text is plain, so that it can mention nobody."""
    conclusion = job.conclusion
    lead = job.error.message if job.error else conclusion.summary if conclusion else ""
    if job.state in OPEN_STATES and job.progress.suspect:
        lead = f"{suspicion(job.progress.suspect)} The search goes on."
    blocks = [{"type": "header", "text": _plain(f"{heading(job)}: {job.title}", 150)}]
    named = bool(conclusion and conclusion.commit)
    if not named:
        blocks.append(_section(lead))
    for commit in conclusion.commits if conclusion else ():
        role = "" if named else "A candidate: "
        blocks.append(_section(f"{role}{commit.subject[:500]}\n{commit.commit} by {commit.author}"))
        if commit.url:
            blocks.append(_link(commit.url, commit.commit[:12]))
        if commit.review_url:
            blocks.append(_link(commit.review_url, "Its review"))
        if named:
            lead = f"{commit.commit[:12]} {commit.subject} ({commit.author})"
    if conclusion:
        failure = job.progress.failure and f"Failure: {job.progress.failure[:1000]}"
        if details := "\n".join(filter(None, [failure, *later_answers(job), *evidence(conclusion), conclusion.advice])):
            blocks.append(_section(details))
    if job.url:
        blocks.append(_link(job.url, "Open the job"))
    text = _escape(f"{heading(job)}: {lead}"[:_SECTION_LIMIT])
    return {"text": text, "blocks": blocks, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}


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
