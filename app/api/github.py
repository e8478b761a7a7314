"""GitHub's webhook."""

from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Request
from fastapi.concurrency import run_in_threadpool

from app.api.dependencies import TheService
from app.api.errors import documented
from app.bot.events import is_signed, record
from app.bot.settings import BotSettings
from app.model.value import Value

MAX_EVENT_BYTES = 25 << 20  # GitHub sends nothing larger

router = APIRouter()


class Receipt(Value):
    outcome: str
    """`accepted`, or `ignored` and why."""


@router.post("/api/v1/github/webhook", status_code=202, responses=documented(401, 404, 413, 422))
async def github_webhook(
    request: Request,
    service: TheService,
    x_github_event: Annotated[str, Header()] = "",
    x_hub_signature_256: Annotated[str, Header()] = "",
) -> Receipt:
    """Take an event that is signed with the webhook's secret. A request in it is stored now, and answered later."""
    if not (settings := BotSettings.if_configured()):
        raise HTTPException(404, "This server runs no GitHub bot; set CULPRIT_GITHUB_WEBHOOK_SECRET and the rest.")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_EVENT_BYTES:
            raise HTTPException(413, f"The event exceeds {MAX_EVENT_BYTES >> 20} MiB, which none of GitHub's does.")
    if not is_signed(settings, bytes(body), x_hub_signature_256):
        raise HTTPException(401, "The signature is wrong; give GitHub the secret in CULPRIT_GITHUB_WEBHOOK_SECRET.")
    return Receipt(outcome=await run_in_threadpool(record, service.db, settings, x_github_event, bytes(body)))
