"""What workers tell the rest of the service, and ask of each other."""

from collections.abc import Sequence
from contextlib import suppress

from sqlalchemy.exc import IntegrityError

from app.db.models import ProjectRefs
from app.jobs.service import Service
from app.model.gpu.equipment import Toolkit


def publish_refs(service: Service, project: str, names: Sequence[str]) -> None:
    # Another worker may be publishing the same names.
    with suppress(IntegrityError), service.db.write() as session:
        session.merge(ProjectRefs(project=project, names=list(names)))


def toolkits_on_nodes(service: Service) -> set[Toolkit]:
    with service.db.read() as session:
        nodes = [node for node in service.live_nodes(session) if not node.private]
        return {toolkit for node in nodes for toolkit in node.equipment.toolkits}
