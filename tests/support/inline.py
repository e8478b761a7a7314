"""A node that works in the test's own thread, one piece of work at a time, with no broker in between."""

import secrets
from datetime import timedelta

from app.db.models import Node, now
from app.jobs.results import job_result
from app.jobs.resuming import Changes, resume
from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from app.queue import leases
from app.queue.outcomes import BuildEnded
from workers.building.identity import build_tools
from workers.context import TaskContext
from workers.gpus.pool import GpuPool
from workers.store.stores import Stores
from workers.tasks.handlers import Handlers

MOST_TASKS = 1000


class InlineNode:
    def __init__(self, service, host):
        self.service, self.host, self.stores = service, host, Stores(service, host)
        self.pool = GpuPool(service.settings, host)
        self.node = Node(
            id=f"inline-{secrets.token_hex(3)}", store=self.store.id, private=False, build_tools=build_tools()
        )
        self.announce()

    @property
    def store(self):
        return self.stores.current

    def announce(self):
        self.node.store = self.store.id
        self.node.seen_at = now() + timedelta(hours=1)  # it has no heartbeat
        self.node.equipment = self.pool.equipment
        with self.service.db.write() as session:
            self.node = session.merge(self.node)

    def retire(self):
        with self.service.db.write() as session:
            session.delete(session.get(Node, self.node.id))

    def claim(self):
        return leases.claim(self.service, self.node)

    def perform(self, work):
        """The outcome, the log and the warning."""
        context = TaskContext()
        outcome = Handlers(work, self.service, self.node.info, self.host, self.stores, self.pool, context).perform()
        if self.node.store != self.store.id:
            self.announce()
        return outcome, context.take_log(), context.warning

    def step(self):
        """Do one piece of work, and return it; None if there is none."""
        if work := self.claim():
            outcome, *notes = self.perform(work)
            leases.report(self.service, work.lease, outcome, *notes)
            if isinstance(outcome, BuildEnded):
                self.stores.settle()
        return work

    def until(self, job_id, condition):
        """Work until the condition holds for the job."""
        while not condition(job := job_result(self.service, job_id)):
            assert self.step()
        return job

    def go_on(self, job_id, **changes):
        return self.finish(resume(self.service, job_id, Changes(**changes), Origin()))

    def finish(self, job_id):
        """Work until nothing is left to claim, and return the job."""
        for _ in range(MOST_TASKS):
            if not self.step():
                return job_result(self.service, job_id)
        raise AssertionError("The job never ends")

    def submit(self, history=None, **fields):
        """A job on the history, or on a configured project. Its command is `tool` unless another is given."""
        origin = Origin(local_repo=str(history.folder) if history else None)
        return submit(self.service, Submission.read({"command": "tool"} | fields, "The job"), origin)

    def bisect(self, history=None, **fields):
        return self.finish(self.submit(history, **fields))
