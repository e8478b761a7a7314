"""The server's routes and pages, put together."""

from fastapi import FastAPI

from app.api import github
from app.jobs.service import Service
from app.web.mount import add_pages


def create_application(service: Service) -> FastAPI:
    application = FastAPI(title="Culprit", docs_url=None, redoc_url=None)
    application.state.service = service
    application.include_router(github.router)
    add_pages(application)

    @application.get("/healthz")
    def health() -> dict[str, str]:
        return {"status": "ok"}

    return application
