"""A job that meets a bug ends, and harms no other."""

from datetime import timedelta

import pytest
from sqlalchemy import select, text, update

from app.db.models import Job, TaskRecord, now
from app.jobs import transition
from app.jobs.results import job_result
from app.jobs.submission import cancel
from app.queue.sweeper import sweep
from tests.support.projects import BAD, GOOD, make_history


@pytest.fixture
def jobs(node, repo):
    """Two, each with a task whose worker has died. The first is called `broken`."""
    commits = make_history(repo, [GOOD, BAD]).commits
    ids = [node.submit(good=commits[0], bad="main", title=title) for title in ("broken", "sound")]
    node.step(), node.step(), node.claim(), node.claim()
    with node.service.db.write() as session:
        session.execute(update(TaskRecord).values(lease_expires=now() - timedelta(hours=1)))
    return ids


@pytest.fixture(params=["in the planner", "in its row"])
def bug(request, jobs, service, monkeypatch):
    def plan(snapshot, sound=transition.plan, **options):
        return 1 / 0 if snapshot.spec.title == "broken" else sound(snapshot, **options)

    monkeypatch.setattr(transition, "plan", plan)
    if request.param == "in its row":
        with service.db.write() as session:
            session.execute(text("UPDATE jobs SET ends = '{}' WHERE title = 'broken'"))


def test_the_sweeper_goes_on_to_the_next_job(node, service, jobs, bug):
    sweep(service)
    broken = job_result(service, jobs[0])
    assert (broken.state, "Culprit met a bug" in broken.error.message) == ("failed", True)
    with service.db.write() as session:
        session.execute(update(TaskRecord).values(not_before=now()))
    assert node.finish(jobs[1]).conclusion.kind == "culprit"


def test_it_can_be_cancelled(service, jobs, bug):
    cancel(service, jobs[0])
    job = job_result(service, jobs[0])
    assert (job.state, {step.state for step in job.steps}) == ("cancelled", {"done", "dropped"})


def test_a_worker_passes_over_a_job_that_cannot_be_read(node, service, repo):
    commits = make_history(repo, [GOOD, BAD]).commits
    broken = node.submit()
    with service.db.write() as session:
        session.execute(text("UPDATE jobs SET spec = '{}'"))
    assert node.bisect(good=commits[0], bad="main").conclusion.commit == commits[1]
    with service.db.read() as session:
        assert session.scalar(select(Job.state).where(Job.id == broken)) == "failed"


def test_a_job_that_no_node_has_fitted_for_a_week_fails_with_the_reason(node, service, repo):
    commits = make_history(repo, [GOOD, BAD]).commits
    job_id = node.bisect(good=commits[0], bad="main", command="true", run="tool", gpu="sm_90").id
    for days, state in ((6, "running"), (8, "failed")):
        with service.db.write() as session:
            session.execute(update(TaskRecord).values(not_before=now() - timedelta(days=days)))
        sweep(service)
        assert (job := job_result(service, job_id)).state == state
    assert "no worker has had a GPU (sm_90)" in job.error.message
