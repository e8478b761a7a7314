"""A job's life with a crash at each of its transactions in turn. Real outcomes are recorded, and replayed."""

import itertools
import random
from datetime import timedelta

import pytest
from sqlalchemy import delete, event, update
from sqlalchemy.orm import Session

from app.db.models import Build, TaskRecord, now
from app.jobs import retries
from app.jobs.results import job_result
from app.model.result import OPEN_STATES
from app.queue import leases
from app.queue.sweeper import sweep
from tests.support.projects import BAD, GOOD, make_history


class Crash(BaseException):
    pass


def let_time_pass(service):
    """Long enough for every lease and every pause to end."""
    past = now() - timedelta(hours=1)
    with service.db.write() as session:
        session.execute(update(TaskRecord).values(lease_expires=past))
    sweep(service)
    with service.db.write() as session:
        session.execute(update(TaskRecord).values(not_before=past))


def evidence(job):
    return job.conclusion.commit, job.cost.runs, job.cost.builds, job.progress.verdicts


@pytest.mark.parametrize("moment", ["before_commit", "after_commit"])
def test_a_crash_at_any_point_changes_nothing(production, node, repo, moment):
    history, service, outcomes = make_history(repo, [GOOD] * 2 + [BAD] * 2), node.service, {}

    def live(crash_at):
        """The job, and whether it met the crash."""
        with service.db.write() as session:
            session.execute(delete(Build))
        job_id, chance = node.submit(good=history.commits[0], bad="main"), random.Random(crash_at)
        commits, reported = itertools.count(), []

        def crash(_session):
            if next(commits) == crash_at:
                raise Crash

        event.listen(Session, moment, crash)
        try:
            while True:
                try:
                    if reported and chance.random() < 0.3:  # a worker that wakes late, or reports twice
                        leases.report(service, *chance.choice(reported))
                    if (work := node.claim()) is None:
                        return job_result(service, job_id), next(commits) > crash_at
                    if (key := work.task) not in outcomes:
                        outcomes[key] = node.perform(work)[0]
                    reported.append((work.lease, outcomes[key]))
                    leases.report(service, *reported[-1])
                except Crash:
                    let_time_pass(service)
        finally:
            event.remove(Session, moment, crash)

    expected = evidence(live(-1)[0])
    assert expected[0] == history.commits[2]
    for point in itertools.count():
        job, crashed = live(point)
        assert evidence(job) == expected, point
        if not crashed:
            break
    assert point > 2 * len(outcomes) - 5


def test_a_job_that_kills_its_worker_each_time_fails_with_a_reason(production, node, repo):
    history = make_history(repo, [GOOD, GOOD, BAD])
    job_id, deaths = node.submit(good=history.commits[0], bad="main"), 0
    while job_result(node.service, job_id).state in OPEN_STATES:
        if (work := node.claim()).task.kind == "run":
            deaths += 1
            let_time_pass(node.service)
        else:
            leases.report(node.service, work.lease, *node.perform(work))
    job = job_result(node.service, job_id)
    assert (job.state, deaths) == ("failed", retries.MAX_ATTEMPTS)
    assert "stopped answering" in job.error.message
    assert job.conclusion.candidates == tuple(history.commits[1:])
