"""Whatever a task waits for has a deadline, and gives way to a cancellation."""

import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

from app.errors import MachineError
from app.jobs.results import job_result
from app.jobs.submission import cancel
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import wait_until
from workers import blocking
from workers.context import StoppedError, TaskContext
from workers.packages import conda, network
from workers.packages.debian import Debian


@pytest.fixture
def hang(tmp_path, monkeypatch):
    """Makes a program hang when its arguments hold a word. Returns the file that then holds its process id."""

    def wrap(program, word):
        (wrapper := tmp_path / "bin" / program).parent.mkdir(exist_ok=True)
        hanging = f'case "$*" in *{word}*) echo $$ > {tmp_path}/pid; exec sleep 900;; esac'
        wrapper.write_text(f'#!/bin/sh\n{hanging}\nexec {shutil.which(program)} "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
        return tmp_path / "pid"

    return wrap


@pytest.fixture
def silent():
    """The address of a server that accepts, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.parametrize(("program", "word"), [("git", "rev-list"), ("git", "read-tree")])
def test_cancelling_ends_a_program_that_hangs(node, start, repo, hang, program, word):
    commits = make_history(repo, [GOOD, BAD]).commits
    node.retire()
    mark = hang(program, word)
    start("worker")
    job_id = node.submit(good=commits[0], bad="main")
    pid = wait_until(lambda: int(mark.read_text()), ignoring=(FileNotFoundError, ValueError))
    cancel(node.service, job_id)
    wait_until(lambda: not psutil.pid_exists(pid), seconds=60)
    later = node.submit(project="llvm", bad="no/such/branch")
    wait_until(lambda: job_result(node.service, later).state == "failed")


@pytest.mark.parametrize(
    ("deadline", "words"),
    [("workers.blocking.COMMAND_SECONDS", "git had not ended"), ("workers.tasks.handlers.TASK_SECONDS", "took over")],
)
def test_a_program_that_hangs_meets_a_deadline(node, repo, hang, monkeypatch, deadline, words):
    commits = make_history(repo, [GOOD, BAD]).commits
    job_id = node.submit(good=commits[0], bad="main")
    node.step()
    hang("git", "rev-list")
    monkeypatch.setattr(deadline, 3)
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    job = node.finish(job_id)
    assert (job.state, words in job.error.message) == ("failed", True)


def conda_index(cache, silent, context):
    conda.versions_of(cache, silent, ["clang"], context)


def conda_install(cache, silent, context):
    conda.environment(cache, "tools", ["clang"], context, channel=silent)


def debian_index(cache, silent, context):
    Debian(cache, "bookworm", context).versions("clang")


@pytest.mark.parametrize("download", [conda_index, conda_install, debian_index])
def test_a_server_that_never_answers_is_given_up(download, silent, tmp_path, monkeypatch):
    monkeypatch.setenv("CULPRIT_DEBIAN_MIRROR", f"{silent}/debian")
    (stopped := TaskContext()).stop.set()
    with pytest.raises(StoppedError):
        download(tmp_path / "cache", silent, stopped)
    monkeypatch.setattr(conda, "INDEX_SECONDS", 1)
    monkeypatch.setattr(network, "DOWNLOAD_SECONDS", 1)
    with pytest.raises(MachineError, match="had not ended"):
        download(tmp_path / "cache", silent, TaskContext())


def test_waiting_for_a_lock_says_so_and_can_be_cancelled(tmp_path):
    def enter():
        with blocking.locked(tmp_path / "lock", context):
            pass

    context = TaskContext()
    with FileLock(tmp_path / "lock"), ThreadPoolExecutor() as pool:
        waiting = pool.submit(enter)
        wait_until(lambda: "Waiting for another process" in (context.last_line or ""))
        context.stop.set()
        assert isinstance(waiting.exception(timeout=60), StoppedError)
