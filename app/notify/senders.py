"""The outbox's channels that the settings allow."""

from functools import partial

from app.notify.callbacks import call_back
from app.notify.outbox import Sender
from app.notify.slack import tell_of_suspect, tell_slack
from app.settings import Settings


def configured_senders(settings: Settings) -> dict[str, Sender]:
    senders: dict[str, Sender] = {}
    if settings.slack_webhook_url or settings.slack_bot_token:
        senders["slack"] = partial(tell_slack, settings)
        senders["slack-suspect"] = partial(tell_of_suspect, settings)
    if settings.callback_secret:
        senders["callback"] = partial(call_back, settings)
    return senders
