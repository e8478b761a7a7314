"""Why none of a job's tasks is running."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.db.models import Node, TaskRecord, now
from app.jobs.service import Service, serving
from app.model.nodes import NodeInfo, Requirements
from app.model.result import Wait
from app.planner.tasks import BuildTarget, OnToolchain, builders
from app.queue.fairness import Offer, nodes_for, offers, place_of

_RUNNING = select(TaskRecord.node, TaskRecord.build_key).where(TaskRecord.state == "running")


def wait_for_node(on: Requirements, nodes: Sequence[NodeInfo]) -> Wait | None:
    """If none of the nodes could ever meet the requirements."""
    lacking = [on.unpinned.lacking_in(node.equipment) for node in nodes]
    if not nodes:
        return Wait(kind="no_worker")
    return Wait(kind="equipment", detail=max(map(str, lacking), key=len)) if all(lacking) else None


@dataclass(frozen=True)
class Workload:
    """What the nodes that serve one owner's jobs are doing, and have yet to do. Each part is read once, if at all."""

    session: Session
    owner: str | None
    nodes: Sequence[NodeInfo]
    away: Mapping[str, Wait] = field(default_factory=dict)
    """Those of them that will take no task, each with what that means for a job."""

    @classmethod
    def of(cls, service: Service, session: Session, owner: str | None, live: Sequence[Node]) -> Self:
        away = {node.id: Wait(kind="draining_worker", detail=node.id) for node in live if node.draining}
        away |= {node.id: Wait(kind="silent_worker", detail=node.id) for node in live if service.is_silent(node)}
        return cls(session, owner, serving(owner, live), away)

    @cached_property
    def queue(self) -> list[Offer]:
        return offers(self.session, self.owner, self.nodes)

    @cached_property
    def _running(self) -> dict[str | None, str | None]:
        """Each busy node, with the key of its build."""
        return dict(self.session.execute(_RUNNING).all())

    def are_busy(self, nodes: set[str]) -> bool:
        return nodes <= self._running.keys()

    def why_waiting(self, records: Sequence[TaskRecord]) -> Wait | None:
        """For one job's tasks. None if one of them is running, or is about to."""
        pending = [record for record in records if record.state == "pending"]
        if not pending or any(record.state == "running" for record in records):
            return None
        waits = [*map(self._wait_of, pending)]
        return waits[0] if all(waits) else None

    def _wait_of(self, record: TaskRecord) -> Wait | None:
        task, nodes = record.task, self.nodes
        on = task.on if isinstance(task, BuildTarget | OnToolchain) else Requirements()
        if wait := wait_for_node(on, nodes):
            return wait
        if record.not_before > now():
            return Wait(kind="retry", detail=record.note or "")
        if isinstance(task, BuildTarget) and record.build_key in self._running.values():
            return Wait(kind="other_build", detail=str(task.target))
        if not (able := nodes_for(record, nodes)):  # otherwise the sweeper is about to plan it anew
            return Wait(kind="build_tools") if isinstance(task, BuildTarget) and builders(on, nodes) else None
        if able <= self.away.keys():
            return self.away[min(able)]
        if not self.are_busy(able - self.away.keys()):
            return None
        place = place_of(record.job_id, self.queue)
        if on.node and able == {on.node}:
            return Wait(kind="measuring_node", detail=on.node, place=place)
        return Wait(kind="busy_workers", place=place)
