"""What routes ask for."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer

from app.api.errors import documented
from app.api.feed import Feed
from app.db.models import Token
from app.jobs.service import Service
from app.tokens import admit

_bearer = HTTPBearer(auto_error=False, description="From `culprit token create NAME`.")


class _Guarded(APIRoute):
    """Checks the token before the body is read, which a dependency cannot. GET needs `read`, all else `submit`."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guard(request: Request) -> Response:
            secret = given.credentials if (given := await _bearer(request)) else ""
            request.state.token = await run_in_threadpool(
                admit, request.app.state.service, secret, "read" if request.method == "GET" else "submit"
            )
            return await handle(request)

        return guard


def guarded_router(prefix: str = "") -> APIRouter:
    refusals = documented(401, 403, 422, 429, 503)
    return APIRouter(prefix=prefix, route_class=_Guarded, dependencies=[Depends(_bearer)], responses=refusals)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _feed(request: Request) -> Feed:
    feed: Feed = request.app.state.feed
    return feed


async def _token(request: Request) -> Token:
    token: Token = request.state.token
    return token


TheService = Annotated[Service, Depends(_service)]
TheFeed = Annotated[Feed, Depends(_feed)]
Caller = Annotated[Token, Depends(_token)]
