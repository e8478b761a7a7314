"""The largest request that any route takes."""

from fastapi import HTTPException, Request
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.errors import refuse
from app.model.submission import MAX_FILE_BYTES

MAX_BODY_BYTES = MAX_FILE_BYTES * 3 // 2  # base64 adds a third


class BodyLimit:
    """Starlette counts the bytes. An announced length is refused here, unread and in our own format."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer: ASGIApp = self._app
        if scope["type"] == "http" and int(Request(scope).headers.get("content-length", 0)) > MAX_BODY_BYTES:
            reason = f"The request exceeds {MAX_BODY_BYTES >> 20} MiB; reduce or compress its files."
            answer = await refuse(Request(scope), HTTPException(413, reason))
        await answer(scope, receive, send)
