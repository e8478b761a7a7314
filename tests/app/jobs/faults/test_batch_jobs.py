"""Workers that a scheduler starts and ends."""

import contextlib
import json
import signal

import psutil
import pytest

from app.db.models import TaskRecord
from culprit.working import Shift
from tests.support.processes import culprit
from tests.support.servers import wait_until


def end_as_slurm_does(worker, family):
    """Each process gets SIGTERM, at worst the worker last, and at a time limit twice."""
    for member in reversed(family):
        with contextlib.suppress(psutil.NoSuchProcess):
            member.terminate()
    for _ in range(2):
        worker.popen.send_signal(signal.SIGTERM)
    assert worker.popen.wait(120) == 0


def unfinished(cluster):
    with cluster.service.db.read() as session:
        tasks = session.query(TaskRecord).filter(TaskRecord.state != "done")
        return {(task.state, task.attempts, task.fault) for task in tasks}


def test_a_cancelled_batch_job_costs_no_attempt_and_the_last_worker_leaves_when_idle(cluster, start):
    with cluster.builds_held():
        job_id = cluster.submit(command="sleep 0.52; tool")
        end_as_slurm_does(*cluster.sleeper(cluster.workers()))
    assert unfinished(cluster) == {("pending", 0, None)}
    end_as_slurm_does(*cluster.sleeper(cluster.workers(), "0.52"))
    assert unfinished(cluster) == {("pending", 0, None)}
    last = start("worker", "--idle-exit", 0, SLURM_JOB_ID="7", SLURM_CPUS_ON_NODE="1")
    assert last.popen.wait(400) == 0
    assert cluster.job(job_id).state == "finished"
    cluster.ends_right(job_id)
    assert "Cores: 1." in last.output
    assert "has left: it has no work" in last.output


def test_git_that_ends_before_its_worker_is_told_costs_no_attempt(cluster):
    (worker,) = cluster.workers(**cluster.wrapping("git", 'case "$*" in *read-tree*) sleep 0.77; exit 143;; esac'))
    cluster.submit()
    end_as_slurm_does(*cluster.sleeper([worker], "0.77"))
    assert unfinished(cluster) == {("pending", 0, None)}


def test_a_step_is_handed_back_before_a_slow_disk_lets_its_folder_go(cluster, tmp_path):
    slow = tmp_path / "slow"
    workers = cluster.workers(**cluster.wrapping("rm", f"while test -e {slow}; do sleep 0.1; done"))
    cluster.submit(command="sleep 901", timeout=1000)
    worker, _ = cluster.sleeper(workers, "901")
    slow.touch()
    worker.popen.terminate()
    wait_until(lambda: unfinished(cluster) == {("pending", 0, None)})
    assert worker.popen.poll() is None
    slow.unlink()
    assert worker.popen.wait(120) == 0
    assert unfinished(cluster) == {("pending", 0, None)}


def test_a_worker_leaves_its_step_to_another_before_its_time_is_up(cluster, start):
    with cluster.builds_held():
        job_id = cluster.submit()
        worker = start("worker", "--time-limit", 0.2, "--idle-exit", 600)
        assert worker.popen.wait(120) == 0
    assert "its time is nearly up" in worker.output
    assert unfinished(cluster) == {("pending", 0, None)}
    assert cluster.job(job_id).waiting_for == "a worker: none is running"


@pytest.mark.parametrize(("minutes", "seconds"), [(120, 7170), (1, 45)])
def test_a_shift_ends_early_enough_to_leave(monkeypatch, minutes, seconds):
    monkeypatch.setattr("time.time", lambda: psutil.Process().create_time() + 5)
    monkeypatch.setattr("time.monotonic", lambda: 5)
    assert Shift.starting_now(None, minutes).ends_at == pytest.approx(seconds)


@pytest.mark.parametrize("flags", ["--time-limit 0", "--time-limit nan", "--idle-exit -1", "--time-limit 2:00"])
def test_a_senseless_limit_is_refused(flags):
    refused = culprit("worker", *flags.split())
    assert refused.returncode == 2
    assert flags.split()[0] in refused.stderr


def test_a_run_in_a_batch_job_is_listed_watched_and_cancelled_with_no_server(cluster, start):
    with cluster.builds_held():
        run = start("run", "--good", cluster.history.commits[0], "--bad", "main", "--command", "tool")
        cluster.sleeper([run])
        (job,) = json.loads(culprit("list", "--json").stdout)["jobs"]
        watch = start("watch", job["id"], "--json")
        assert culprit("cancel", job["id"]).returncode == 0
        assert (watch.popen.wait(120), run.popen.wait(120)) == (1, 130)
    assert watch.says(r'"state": "cancelled"')
