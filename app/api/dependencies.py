"""What routes ask for."""

from typing import Annotated

from fastapi import Depends, Request

from app.jobs.service import Service


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]
