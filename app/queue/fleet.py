"""What workers tell the rest of the service, and ask of each other."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.exc import IntegrityError

from app.db.models import ProjectRefs
from app.jobs.service import Service
from app.model.gpu.equipment import Equipment


def publish_refs(service: Service, project: str, names: Sequence[str]) -> None:
    # Another worker may be publishing the same names.
    with suppress(IntegrityError), service.db.write() as session:
        session.merge(ProjectRefs(project=project, names=list(names)))


def equipment_on_nodes(service: Service) -> list[Equipment]:
    with service.db.read() as session:
        return [node.equipment for node in service.live_nodes(session) if not node.private]
