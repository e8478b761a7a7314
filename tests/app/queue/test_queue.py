"""Whose turn it is, and on which node."""

from datetime import timedelta

import pytest
from sqlalchemy import update

from app.db.models import Job, TaskRecord, now
from app.jobs.results import job_result
from app.jobs.submission import Origin, submit
from app.model.submission import Submission
from app.queue import leases
from app.tokens import create_token, find_token
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history


@pytest.fixture
def history(repo):
    """Each stretch of eight commits holds a regression."""
    return make_history(repo, ([GOOD] * 4 + [BAD] * 4) * 8)


@pytest.fixture
def submitter(service, history):
    def for_name(name):
        token = find_token(service.db, create_token(service.db, name)).id

        def start(stretch):
            ends = {"good": history.commits[8 * stretch], "bad": history.commits[8 * stretch + 7]}
            return submit(service, Submission.read({"command": "tool", **ends}, "The job"), Origin(token))

        return start

    return for_name


def hold_a_build(node):
    while (work := node.claim()).task.kind != "build":
        leases.report(node.service, work.lease, *node.perform(work))
    return work


def finish(node, work):
    leases.report(node.service, work.lease, *node.perform(work))


def test_a_job_that_needs_no_build_waits_only_for_the_running_one(node, submitter):
    ada, bob = submitter("ada"), submitter("bob")
    node.finish(ada(0))
    for number in range(20):
        ada(1 + number % 7)
    held, quick = hold_a_build(node), bob(0)
    waiting = job_result(node.service, quick)
    assert (waiting.submitter, waiting.wait.kind, waiting.wait.place) == ("bob", "busy_workers", 1)
    finish(node, held)
    others = []
    while job_result(node.service, quick).state != "finished":
        work = node.step()
        others += [work.task.kind] * (work.lease.job_id != quick)
    assert "build" not in others


def test_a_started_job_ends_before_the_next_one_builds(node, submitter):
    jobs = [*map(submitter("ada"), range(3))]
    held = hold_a_build(node)
    assert job_result(node.service, jobs[2]).waiting_for == "a free worker, behind 1 other job"
    finish(node, held)
    builders = [work.lease.job_id for work in iter(node.step, None) if work.task.kind == "build"]
    assert builders == sorted(builders, key=jobs.index) and {*builders} == {*jobs}


def test_the_token_that_has_had_less_builds_next(node, submitter):
    ada = submitter("ada")
    first, _ = ada(0), ada(1)
    finish(node, hold_a_build(node))
    took(node.service, first, timedelta(minutes=1))
    late = submitter("bob")(2)
    assert hold_a_build(node).lease.job_id == late


def test_a_flood_of_quick_steps_does_not_starve_builds(node, submitter):
    ada = submitter("ada")
    node.finish(flood := ada(0))
    took(node.service, flood, timedelta(minutes=5))
    building = submitter("bob")(1)
    ada(0)
    while (work := node.step()).task.kind != "build":
        assert work.lease.job_id == building


def took(service, job_id, each_step):
    with service.db.write() as session:
        done = update(TaskRecord).filter_by(job_id=job_id, state="done")
        session.execute(done.values(started_at=now() - each_step))


def test_a_build_is_left_to_the_node_whose_workspace_is_warm_but_only_for_a_moment(service, host, submitter):
    warm, cold = InlineNode(service, host), InlineNode(service, host)
    submitter("ada")(0)
    while warm.step().task.kind != "weigh":
        pass
    head_start = timedelta(hours=1)
    assert leases.claim(service, cold.node, head_start) is None
    with service.db.write() as session:
        session.execute(update(TaskRecord).values(not_before=now() - head_start))
    assert leases.claim(service, cold.node, head_start).task.warm == (warm.node.id,)


def test_many_nodes_make_no_more_builds_at_once_than_four(service, host, repo):
    history = make_history(repo, [GOOD] * 58 + [BAD] * 6)
    nodes = [InlineNode(service, host) for _ in range(9)]
    nodes[0].submit(good=history.commits[0], bad="main")
    while nodes[0].step().task.kind != "weigh":
        pass
    assert len([*filter(None, (node.claim() for node in nodes))]) == 4


def test_a_sleep_during_a_step_spends_no_budget(node, submitter):
    job_id = submitter("ada")(0)
    held, asleep = hold_a_build(node), now() - timedelta(days=3)
    with node.service.db.write() as session:
        session.execute(update(Job).values(started_at=asleep))
        session.execute(update(TaskRecord).filter_by(state="running").values(started_at=asleep, lease_expires=asleep))
    assert leases.renew(node.service, held.lease)
    finish(node, held)
    job = node.finish(job_id)
    assert job.conclusion.kind == "culprit"
    assert max(step.seconds for step in job.steps) < 3600
