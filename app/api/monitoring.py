"""Health and Prometheus metrics."""

import time
from typing import Literal

from fastapi import APIRouter, FastAPI, Request
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Histogram, ProcessCollector, generate_latest
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.dependencies import TheService, guarded_router
from app.api.errors import ErrorBody
from app.api.metrics import ServiceCollector
from app.errors import MachineError
from app.model.value import Value

public = APIRouter()
router = guarded_router()


class Health(Value):
    status: Literal["ok", "degraded"]
    """Without the broker, jobs go on, but each step may wait ten seconds for a worker to look."""
    broker: bool
    workers: int


@public.get("/healthz", responses={503: {"model": ErrorBody, "description": "unavailable"}})
def health(service: TheService) -> Health:
    """Needs no token. 503 if the database cannot be reached."""
    with service.db.read() as session:
        workers = sum(not node.private for node in service.live_nodes(session))
    try:
        service.broker.reach()
    except MachineError:
        return Health(status="degraded", broker=False, workers=workers)
    return Health(status="ok", broker=True, workers=workers)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> PlainTextResponse:
    """In Prometheus's text format."""
    return PlainTextResponse(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_LATEST)


def measure(application: FastAPI) -> None:
    registry = application.state.metrics = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(ServiceCollector(application.state.service, application.state.feed))
    seconds = Histogram(
        "culprit_request_seconds", "Time until an answer starts.", ["method", "route", "status"], registry=registry
    )
    application.add_middleware(_Timed, seconds)


class _Timed:
    def __init__(self, app: ASGIApp, seconds: Histogram) -> None:
        self._app, self._seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        start, answered = time.perf_counter(), False

        def record(status: int) -> None:
            # Labels come from the route's pattern, so that strangers cannot invent new ones.
            method = scope["method"] if scope["method"] in ("GET", "POST") else "other"
            route = getattr(scope.get("route"), "path", "other")
            self._seconds.labels(method, route, status).observe(time.perf_counter() - start)

        async def watch(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered = True
                record(message["status"])
            await send(message)

        try:
            await self._app(scope, receive, watch)
        except Exception:
            if scope["type"] == "http" and not answered:
                record(500)
            raise
