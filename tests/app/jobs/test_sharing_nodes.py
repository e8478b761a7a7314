"""Several nodes on one job, fairness between jobs, and building ahead."""

from datetime import timedelta

import pytest
from sqlalchemy import select

from app.builds.ahead import cost_so_far, start_passes
from app.db.models import Build, Job, TaskRecord, now
from app.errors import InputError
from app.jobs.results import job_result
from app.queue import leases
from app.settings import load_settings
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history, tool_files
from tests.support.servers import wait_until


def until_weighed(node):
    while node.step().task.kind != "weigh":
        pass


def test_four_nodes_build_at_once_and_drop_what_is_ruled_out(production, service, host, repo):
    history = make_history(repo, [GOOD] * 58 + [BAD] * 6)
    nodes = [InlineNode(service, host) for _ in range(4)]
    job_id = nodes[0].submit(good=history.commits[0], bad="main")
    until_weighed(nodes[0])
    assert job_result(service, job_id).progress.seconds_left is not None
    *older, newest = sorted(
        (node.claim() for node in nodes), key=lambda work: history.commits.index(work.task.target.hash)
    )
    assert [work.task.kind for work in (*older, newest)] == ["build"] * 4

    leases.report(service, newest.lease, *nodes[0].perform(newest))
    assert all(leases.renew(service, work.lease) for work in older)
    while any(leases.renew(service, work.lease) for work in older):  # it is good, so nothing older matters
        assert nodes[0].step().task.kind == "run"
    assert nodes[0].finish(job_id).conclusion.commit == history.commits[58]


def test_two_jobs_share_the_nodes_evenly(service, host, repo):
    history = make_history(repo, [GOOD] * 20 + [BAD] * 20 + [GOOD] * 20 + [BAD] * 20)
    nodes = [InlineNode(service, host) for _ in range(4)]
    first = nodes[0].submit(good=history.commits[0], bad=history.commits[39])
    until_weighed(nodes[0])
    held = nodes[1].claim()
    second = nodes[0].submit(good=history.commits[40], bad="main")
    until_weighed(nodes[0])  # although the first job has older work waiting
    taken = [held, *(node.claim() for node in (nodes[0], *nodes[2:]))]
    assert sorted(work.lease.job_id for work in taken) == sorted([first, second] * 2)


@pytest.fixture
def ahead(home):
    with (home / "culprit.toml").open("a") as config:
        config.write('[[builds.ahead]]\ncommand = "tool"\ncommits = 32\nevery = 8\n')


def blocks_built(service, history):
    with service.db.read() as session:
        return sorted(history.commits.index(commit.hash) // 8 for commit in session.scalars(select(Build.target)))


def test_idle_nodes_keep_a_grid_that_jobs_then_use(ahead, node, service, repo, monkeypatch):
    history = make_history(repo, [GOOD] * 29 + [BAD] * 18)
    for _ in range(2):
        start_passes(service)
    while node.step():
        pass
    assert blocks_built(service, history) == [1, 2, 3, 4]
    with service.db.read() as session:
        builds, seconds = cost_so_far(session)
        assert (builds, seconds > 0) == (4, True)
        assert session.scalars(select(Job.headline)).one().startswith("Built 4 commits ahead")

    history.commit("One more", tool_files(BAD, "more"))
    monkeypatch.setattr("app.builds.ahead.now", lambda: now() + timedelta(hours=1))
    start_passes(service)
    while node.step():
        pass
    assert blocks_built(service, history) == [1, 2, 3, 4, 5]

    job = node.bisect(good=history.commits[0], bad="main")
    assert job.conclusion.commit == history.commits[29]
    probes = [step.subject for step in job.steps if step.kind == "build" and step.subject in history.commits[:-1]]
    assert all(24 <= history.commits.index(commit) < 40 for commit in probes)


def test_a_worker_stops_building_ahead_for_a_real_job(ahead, service, start, repo, node):
    history = make_history(repo, [GOOD, BAD])
    endless = "cmake_minimum_required(VERSION 3.20)\nproject(tool NONE)\nexecute_process(COMMAND sleep 3600)\n"
    for number in range(14):
        history.commit(f"Slow {number}", {"CMakeLists.txt": endless})
    node.retire()
    start("worker")

    def building_ahead():
        with service.db.read() as session:
            return session.scalar(
                select(TaskRecord.attempts).join(Job).where(Job.coverage.is_not(None), *running_build)
            )

    running_build = (TaskRecord.kind == "build", TaskRecord.state == "running")
    wait_until(building_ahead)
    job_id = node.submit(good=history.commits[0], bad=history.commits[1])
    assert wait_until(lambda: job_result(service, job_id).conclusion).commit == history.commits[1]
    assert wait_until(building_ahead) == 1  # taken up again, at no cost in attempts


def test_building_ahead_for_an_unknown_project_is_refused(home):
    (home / "culprit.toml").write_text('[[builds.ahead]]\nproject = "lvm"\ncommand = "llc"\n')
    with pytest.raises(InputError, match="no project 'lvm'"):
        load_settings()
