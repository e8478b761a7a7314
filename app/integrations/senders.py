"""The outbox's channels that the settings allow."""

from app.integrations.slack import webhook_sender
from app.jobs.outbox import Sender
from app.settings import Settings


def configured_senders(settings: Settings) -> dict[str, Sender]:
    webhook = settings.slack_webhook_url
    return {"slack": webhook_sender(webhook.get_secret_value())} if webhook else {}
