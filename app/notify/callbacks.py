"""Posts a job's result, signed, to the URL that the job names."""

import hmac
import time
from datetime import timedelta

import httpx

from app.db.models import now
from app.jobs.admission import may_call
from app.model.result import JobResult
from app.notify.outbox import DeliveryError
from app.settings import Settings

_TIMEOUT_SECONDS = 15
_PATIENCE = timedelta(days=3)


def call_back(settings: Settings, job: JobResult) -> None:
    url = job.spec.callback
    if not (url and settings.callback_secret and may_call(settings, url)):
        raise DeliveryError("The operator no longer allows the callback's host.", lasting=True)
    body, sent_at = job.model_dump_json().encode(), int(time.time())
    signature = hmac.new(settings.callback_secret.get_secret_value().encode(), b"%d.%b" % (sent_at, body), "sha256")
    headers = {
        "Content-Type": "application/json",
        "X-Culprit-Timestamp": str(sent_at),
        "X-Culprit-Signature": f"sha256={signature.hexdigest()}",
    }
    try:
        # A redirect could lead to any host. The answer's body is neither read nor shown.
        with httpx.stream(
            "POST", url, content=body, headers=headers, timeout=_TIMEOUT_SECONDS, follow_redirects=False
        ) as answer:
            if answer.is_success:
                return
            error = DeliveryError.of_answer(
                f"The callback answered {answer.status_code}.", answer.status_code, answer.headers
            )
    except (httpx.HTTPError, httpx.InvalidURL) as cause:
        error = DeliveryError(f"The callback cannot be reached ({type(cause).__name__}).")
    error.lasting |= now() - (job.finished_at or now()) > _PATIENCE
    raise error
