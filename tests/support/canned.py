"""The planner on releases whose runs are given, with no database and no sandbox."""

from collections import Counter
from types import SimpleNamespace

from app.model.run import Run
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.planner.snapshot import Facts, Snapshot
from app.planner.tasks import reproducer_of
from tests.support.simulation import RECIPE, Farm, Setting


class Canned(Farm):
    def __init__(self, runs):
        super().__init__(str, Setting())
        self.runs, self.by_reproducer, self.counts = runs, {}, Counter()

    def facts(self, snapshot):
        return self.by_reproducer

    def prepare(self, task, snapshot):
        reproducer = reproducer_of(task, snapshot.spec)
        offers = [(f"{14 + number}.0.0",) for number in range(len(self.runs[reproducer.command]))]
        self.by_reproducer[reproducer.key] = Facts(Setup(recipe=RECIPE, offers=offers), None, [])
        return snapshot

    def work(self, tasks):
        self.observations = self.by_reproducer[reproducer_of(tasks[0], self.spec).key].observations
        super().work(tasks)

    def run(self, task, node):
        self.counts[task.target.version] += 1
        given = self.runs[reproducer_of(task, self.spec).command][int(task.target.version[:2]) - 14]
        return given if isinstance(given, Run) else next(given)


def on_releases(runs, **job):
    """`runs` has, for each command, what each release does from 14.0.0 on: a run, or an iterator of runs."""
    spec, farm = JobSpec(**{"command": "tool", "stop_after": "releases", "explain": False} | job), Canned(runs)
    outcome = farm.live(Snapshot(spec, {}, is_choosing=bool(spec.symptom)))
    return SimpleNamespace(**outcome._asdict(), runs=farm.counts)
