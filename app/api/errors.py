"""The one format in which a request is refused."""

import json
from collections.abc import Callable
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException

from app.errors import CulpritError, ForbiddenError, InputError, LimitError, NotFoundError, NoTokenError
from app.model.submission import TOO_LARGE
from app.model.value import Value, explain, field_of

ErrorPage = Callable[[Request, int, str], Response]
_STATUSES = {NoTokenError: 401, ForbiddenError: 403, NotFoundError: 404, InputError: 422, LimitError: 429}
_CODES = {
    400: "malformed",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    413: "too_large",
    422: "invalid",
    429: "limit_reached",
    500: "internal",
    503: "unavailable",
}
# For what the framework refuses by itself.
_OWN_WORDS = {
    400: "The request's body cannot be read; check that it is whole, and send it again.",
    404: "There is nothing at this address; check it.",
    405: "This address does not take that method; see the header Allow.",
    413: f"The request is too large. Its files must not {TOO_LARGE}.",
}


class Refusal(Value):
    code: str
    """For programs. It follows from the status."""
    message: str
    """For people: the cause and the fix."""
    field: str | None = None
    """The field or parameter at fault, if it is one."""


class ErrorBody(Value):
    error: Refusal


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    # A "model" would be listed under the route's own media type, which need not be JSON.
    content = {"application/json": {"schema": {"$ref": "#/components/schemas/ErrorBody"}}}
    return {status: {"description": _CODES[status], "content": content} for status in statuses}


def handle_errors(application: FastAPI) -> None:
    """Pages may set `application.state.error_page`, an ErrorPage, to answer browsers in HTML."""
    for kind in (CulpritError, HTTPException, RequestValidationError, OperationalError, Exception):
        application.add_exception_handler(kind, refuse)


async def refuse(request: Request, error: Exception) -> Response:
    status, message, field = _describe(error)
    page: ErrorPage | None = getattr(request.app.state, "error_page", None)
    if page and not request.url.path.startswith(("/api/", "/healthz", "/metrics")):
        response = await run_in_threadpool(page, request, status, message)
    else:
        body = {"error": {"code": _CODES.get(status, "refused"), "message": message, "field": field}}
        response = Response(json.dumps(body), status, media_type="application/json")
    if isinstance(error, HTTPException):
        response.headers.update(error.headers or {})
    elif isinstance(error, LimitError):
        response.headers["Retry-After"] = str(error.retry_after)
    elif isinstance(error, NoTokenError):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _describe(error: Exception) -> tuple[int, str, str | None]:
    match error:
        case RequestValidationError():
            problem = error.errors()[0]
            if problem["type"] == "json_invalid" or (problem["loc"] == ("body",) and problem["type"] != "value_error"):
                return 422, "The body is not a JSON object; send one, as Content-Type: application/json.", None
            place = problem["loc"][1:]
            return (
                422,
                explain(problem | {"loc": place})[:2000],
                (field_of(problem | {"loc": place}) or "")[:300] or None,
            )
        case HTTPException(status_code=status, detail=detail):
            is_ours = detail.endswith(".") and status != 400
            return status, detail if is_ours else _OWN_WORDS.get(status, f"{detail}."), None
        case CulpritError():
            return (
                next((code for kind, code in _STATUSES.items() if isinstance(error, kind)), 503),
                str(error),
                error.field,
            )
        case OperationalError():
            return 503, "The database cannot be reached; try again shortly.", None
    return 500, "The server failed; the operator will find the cause in its log.", None
