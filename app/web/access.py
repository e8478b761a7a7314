"""Who may see a page or send a form. A browser keeps its token in a cookie that scripts cannot read."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from sqlalchemy.exc import SQLAlchemyError

from app.db.models import Token
from app.errors import ForbiddenError, NoTokenError
from app.settings import Environment
from app.tokens import admit, find_token, require

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class PageSettings(Environment):
    public_pages: bool = False
    """Anyone who has a job's link may read its page, logs, files and report."""


def cookie_name(request: Request) -> str:
    """Browsers share cookies between ports, and two servers on one machine should not sign each other out."""
    return f"culprit-{request.headers.get('host', '').rpartition(']')[2].partition(':')[2] or 'token'}"


def secured(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response


def _refuse_forgery(request: Request) -> None:
    # Another site's page can add a header only with our consent by CORS, which we never give.
    from_here = request.headers.get("sec-fetch-site", "same-origin") == "same-origin"
    if not (from_here and "x-culprit-page" in request.headers):
        raise ForbiddenError("This request did not come from one of Culprit's pages; send it from there.")


def _identify(request: Request, needs_token: bool) -> Token | None:
    secret = request.cookies.get(cookie_name(request), "")
    try:
        token = admit(request.app.state.service, secret, "read" if request.method == "GET" else "submit")
        require(token, "read")  # a form can copy from any job
        return token
    except NoTokenError:
        if needs_token:
            raise NoTokenError("You are signed out; sign in from another tab, then try again here.") from None
        return None


def signed_in_as(request: Request) -> Token | None:
    """For an error page, which may come before the guard has let anyone in, or because the database is down."""
    if (token := getattr(request.state, "token", None)) or cookie_name(request) not in request.cookies:
        return token
    try:
        return find_token(request.app.state.service.db, request.cookies[cookie_name(request)])
    except SQLAlchemyError:
        return None


def page_router(needs_token: Callable[[Request], bool] | None) -> APIRouter:
    """Its routes check a request before they read its body. With None, nobody is asked who they are."""

    class Guarded(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            handle = super().get_route_handler()

            async def guard(request: Request) -> Response:
                if request.method != "GET":
                    _refuse_forgery(request)
                request.state.token = needs_token and await run_in_threadpool(_identify, request, needs_token(request))
                return secured(await handle(request))

            return guard

    return APIRouter(route_class=Guarded, include_in_schema=False)


def always(_request: Request) -> bool:
    return True


def unless_public(request: Request) -> bool:
    return not request.app.state.page_settings.public_pages


async def _visitor(request: Request) -> Token | None:
    token: Token | None = request.state.token
    return token


Visitor = Annotated[Token | None, Depends(_visitor)]
