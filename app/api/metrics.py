"""The state of the whole service, read from the database at each scrape. Workers therefore need no port."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from app.api.feed import Feed
from app.builds.ahead import cost_so_far
from app.db.models import OPEN_TASKS, Build, Job, Outbox, TaskRecord, now
from app.jobs.service import Service


class ServiceCollector(Collector):
    def __init__(self, service: Service, feed: Feed) -> None:
        self._service, self._feed = service, feed

    def collect(self) -> Iterator[Metric]:
        with self._service.db.read() as session:

            def count(*columns: Any, where: Any = True) -> Iterable[Sequence[Any]]:
                return session.execute(select(*columns, func.count()).where(where).group_by(*columns)).all()

            yield _gauge("jobs", "Stored jobs.", ["state"], count(Job.state, where=Job.coverage.is_(None)))
            yield _gauge("conclusions", "Stored conclusions.", ["kind"], count(Job.kind, where=Job.kind.is_not(None)))
            open_work = count(TaskRecord.kind, TaskRecord.state, where=TaskRecord.state.in_(OPEN_TASKS))
            yield _gauge("work", "Steps that wait or run.", ["kind", "state"], open_work)
            unsent = count(Outbox.channel, Outbox.state, where=Outbox.state.in_(("pending", "failed")))
            yield _gauge("unsent_messages", "Messages that wait or were refused.", ["channel", "state"], unsent)
            oldest = (
                session.scalar(select(func.min(TaskRecord.not_before)).where(TaskRecord.state == "pending")) or now()
            )
            _, ahead_seconds = cost_so_far(session)
            yield _gauge("ahead_cpu_seconds", "What building ahead has cost so far.", [], [[ahead_seconds]])
            checks = count(Build.check, where=Build.check.is_not(None))
            yield _gauge("checked_builds", "Stored builds that were held against clean ones.", ["result"], checks)
            nodes = [node for node in self._service.live_nodes(session) if not node.private]
        waited = max(0, (now() - oldest).total_seconds())
        yield _gauge("longest_wait_seconds", "How long the oldest pending step has been due.", [], [[waited]])
        yield _gauge("workers", "Live workers.", [], [[len(nodes)]])
        faulty = list({gpu.id: bool(gpu.fault) for node in nodes for gpu in node.equipment.gpus}.values())
        gpus = [["ok", faulty.count(False)], ["faulty", faulty.count(True)]]
        yield _gauge("gpus", "GPUs of live workers.", ["state"], gpus)
        yield _gauge("event_streams", "Open event streams on this server.", [], [[self._feed.followers]])


def _gauge(name: str, meaning: str, labels: list[str], rows: Iterable[Sequence[Any]]) -> Metric:
    gauge = GaugeMetricFamily(f"culprit_{name}", meaning, labels=labels)
    for *values, number in rows:
        gauge.add_metric(values, number)
    return gauge
