"""What changes around a job, and must not reach its answer: flags, the machine, the queue, the system's programs."""

import signal
import time
from datetime import timedelta

import pytest
from sqlalchemy import update

from app.db.models import Job, now
from app.errors import MachineError
from app.jobs.listing import Filter, list_jobs
from tests.support.inline import InlineNode
from tests.support.projects import BAD, CMAKE, GOOD, make_history, tool_files
from workers.building.commands import Commands


@pytest.fixture
def commits(repo):
    return make_history(repo, [GOOD] * 5 + [BAD] * 3).commits


def test_runs_decide_nothing_across_build_flags(node, commits, home, open_service, host):
    first = node.bisect(good=commits[0], bad="main")
    assert node.go_on(first.id).cost.runs == 0
    with (home / "culprit.toml").open("a") as config:
        config.write('cmake_args = ["-DCHECKS=ON"]\n')
    node.retire()
    second = InlineNode(open_service(), host).go_on(first.id)
    assert second.conclusion.commit == commits[5]
    assert {commits[4], commits[5]} <= {step.subject for step in second.steps if step.kind == "build"}
    assert sum(verdict.runs for verdict in second.progress.verdicts) <= second.cost.runs
    assert "flags or tools differed" in second.steps[0].note


def test_going_on_keeps_the_ends_and_the_rest_of_the_budget(node, repo):
    history = make_history(repo, [GOOD] * 5 + [BAD] * 3)
    history.git("tag", "v1.0", history.commits[0])
    history.git("tag", "v1.0.1", history.commits[6])
    first = node.bisect(good="v1.0", bad="main", budget={"builds": 1, "hours": 300})
    second = node.go_on(first.id, budget={"builds": 20})
    assert (second.conclusion.commit, second.spec.budget.hours) == (history.commits[5], 300)


def test_overruled_verdicts_may_not_contradict_each_other(node, commits):
    job = node.bisect(good=commits[0], bad="main", overrule={commits[2]: "bad", commits[4]: "good"})
    assert "wrong order" in job.error.message


def test_waiting_spends_no_budget(node, service, commits):
    job_id = node.submit(good=commits[0], bad="main")
    node.step()
    with service.db.write() as session:
        session.execute(update(Job).values(started_at=now() - timedelta(days=9)))
    assert node.finish(job_id).conclusion.commit == commits[5]
    assert "hours ran out" in node.bisect(good=commits[0], bad="main", budget={"hours": 1e-9}).conclusion.summary


def test_commits_are_built_again_once_a_machine_that_built_nothing_is_mended(node, commits, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(Commands, "cmake", lambda *_, **__: False)
        assert node.bisect(good=commits[0], bad="main").conclusion.kind == "not_reproduced"
    assert node.bisect(good=commits[0], bad="main").conclusion.commit == commits[5]


def test_a_program_of_the_system_does_not_stand_in_for_one_that_a_commit_lacks(node, repo):
    history = make_history(repo, [GOOD, BAD, BAD])
    history.commit("Rename", tool_files(BAD, 3) | {"CMakeLists.txt": CMAKE.replace("bin/tool", "bin/uname")})
    job = node.bisect(good=history.commits[0], bad="main", command="uname")
    assert job.conclusion.commit is None
    assert {verdict.verdict for verdict in job.progress.verdicts} == {"other", "bad"}


def test_a_culprit_that_cannot_be_described_is_still_named(node, service, commits, monkeypatch):
    def fail(*_):
        raise MachineError("git is unwell")

    monkeypatch.setattr("workers.tasks.handlers.describe", fail)
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    job = node.bisect(good=commits[0], bad="main")
    assert (job.state, job.conclusion.commit) == ("finished", commits[5])
    assert [found.id for found in list_jobs(service, Filter(commit=commits[5][:12].upper())).jobs] == [job.id]
    assert not list_jobs(service, Filter(commit=commits[4][:12])).jobs


def test_a_suspended_run_goes_on(start, commits, monkeypatch):
    monkeypatch.setenv("CULPRIT_LEASE_SECONDS", "4")
    run = start("run", "--good", commits[0], "--bad", "main", "--command", "sleep 0.2; tool")
    run.says("Learned")
    run.popen.send_signal(signal.SIGSTOP)
    time.sleep(5)
    run.popen.send_signal(signal.SIGCONT)
    assert run.popen.wait(300) == 0
    assert commits[5] in run.output
