"""The server's routes and pages, put together."""

from fastapi import FastAPI

from app.api import drafts, github, jobs, monitoring
from app.api.body_limit import BodyLimit
from app.api.errors import handle_errors
from app.api.feed import Feed
from app.jobs.service import Service
from app.web.mount import add_pages


def create_application(service: Service) -> FastAPI:
    application = FastAPI(
        title="Culprit",
        summary="Finds the LLVM commit that broke a reproducer, or fixed it.",
        version="1",
        docs_url=None,  # both viewers load their scripts from the internet
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    application.state.service, application.state.feed = service, Feed(service)
    handle_errors(application)
    for router in (jobs.router, drafts.router, github.router, monitoring.public, monitoring.router):
        application.include_router(router)
    add_pages(application)
    application.add_middleware(BodyLimit)
    monitoring.measure(application)
    return application
