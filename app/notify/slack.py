"""Tells Slack how a job ended, and of a suspect before that."""

import logging
import re
from collections.abc import Mapping
from http.client import HTTPException, InvalidURL
from typing import Any
from urllib.error import URLError

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.webhook import WebhookClient

from app.model.result import OPEN_STATES, JobResult
from app.notify.outbox import LONGEST_TIMEOUT_SECONDS, DeliveryError, OutdatedError, UnansweredError
from app.report.slack import slack_message
from app.settings import Settings

# The Web API reports these with the status 200, like the errors that last.
_PASSING = ("internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited", "rate_limited")
# A proxy's own page can have the status 200 too. Services that imitate Slack answer with nothing, or in JSON.
_ACCEPTED = re.compile(r'|ok|\{.*"(?:ok|success)": *true.*', re.DOTALL)
_SLOW_SECONDS = 600
_SILENT = logging.Logger("slack", logging.CRITICAL)  # the outbox logs each failure, with its job
_CLIENT: dict[str, Any] = {"timeout": LONGEST_TIMEOUT_SECONDS, "retry_handlers": [], "logger": _SILENT}


def tell_slack(settings: Settings, job: JobResult) -> None:
    """Only a bot can choose its channel."""
    channel = job.spec.slack_channel or settings.slack_channel
    try:
        if channel and settings.slack_bot_token:
            bot = WebClient(settings.slack_bot_token.get_secret_value(), f"{settings.slack_api_url}/", **_CLIENT)
            bot.chat_postMessage(channel=channel, **slack_message(job))
        elif settings.slack_webhook_url:
            answer = WebhookClient(settings.slack_webhook_url.get_secret_value(), **_CLIENT).send_dict(
                slack_message(job)
            )
            if answer.status_code != 200 or not _ACCEPTED.fullmatch(answer.body.strip()):
                raise _refusal(answer.status_code, answer.body, answer.headers)
        else:
            raise DeliveryError("The job names no channel, and CULPRIT_SLACK_CHANNEL is not set.")
    except SlackApiError as error:
        raise _refusal(error.response.status_code, str(error.response.get("error")), error.response.headers) from None
    except (URLError, InvalidURL, ValueError) as error:  # its text may hold the webhook's URL
        raise DeliveryError(f"Slack cannot be reached ({type(error).__name__}).") from None
    except (OSError, HTTPException) as error:  # urllib wraps those that come before the request is out in a URLError
        pause = _SLOW_SECONDS if isinstance(error, TimeoutError) else 0
        reason = "Slack took the message and did not answer; it may have been posted."
        raise UnansweredError(reason, retry_after=pause) from None


def tell_of_suspect(settings: Settings, job: JobResult) -> None:
    if job.state not in OPEN_STATES or not (job.progress.suspect or job.progress.merges):
        raise OutdatedError
    tell_slack(settings, job)


def _refusal(status: int, word: str, headers: Mapping[str, object]) -> DeliveryError:
    word = word.strip() if re.fullmatch(r"\w{1,80}\s*", word) else ""  # a proxy's page may quote the URL
    is_foreign = status == 200 and not word
    reason = (
        "Something other than Slack answered, such as a proxy." if is_foreign else f"Slack answered {word or status}."
    )
    error = DeliveryError.of_answer(reason, status, headers)
    error.lasting &= word not in _PASSING and not is_foreign
    error.for_all = status == 429
    return error
