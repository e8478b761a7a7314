import contextlib
import os
import shutil

import psutil
import pytest

from app.jobs.results import job_result
from app.jobs.submission import Origin, submit
from app.model.result import OPEN_STATES
from app.model.submission import Submission
from tests.support.projects import BAD, GOOD, gated, make_history
from tests.support.servers import wait_until

# A file in the ccache folder, the only one that a build shares with the test, holds builds up or kills them.
GATE = """if rm "$CCACHE_DIR/kill" 2>/dev/null; then kill -9 $$; fi
while test -e "$CCACHE_DIR/hold"; do sleep 0.31; done
"""


class Cluster:
    """Worker processes on Postgres and Redis, and a history whose culprit is known."""

    def __init__(self, service, start, repo, home, tmp_path):
        self.service, self.home, self._start, self._tmp = service, home, start, tmp_path
        self.history = make_history(repo, [GOOD] * 2 + [BAD] * 2, gated(GATE))
        self.culprit = self.history.commits[2]
        (home / "ccache").mkdir()

    def workers(self, count=1, **env):
        started = [self._start("worker", **env) for _ in range(count)]
        for worker in started:
            worker.id = worker.says(r"Worker (\S+) is ready")[1]
        return started

    def wrapping(self, program, script):
        """An environment in which the script runs before the real program does."""
        (wrapper := self._tmp / "wrappers" / program).parent.mkdir(exist_ok=True)
        wrapper.write_text(f'#!/bin/bash\n{script}\nexec {shutil.which(program)} "$@"\n')
        wrapper.chmod(0o755)
        return {"PATH": f"{wrapper.parent}:{os.environ['PATH']}"}

    def submit(self, **fields):
        job = {"command": "tool", "good": self.history.commits[0], "bad": "main"} | fields
        return submit(self.service, Submission(**job), Origin())

    @contextlib.contextmanager
    def builds_held(self):
        (self.home / "ccache/hold").touch()
        yield
        (self.home / "ccache/hold").unlink()

    def sleeper(self, workers, seconds="0.31"):
        """Wait until one of the workers has a descendant `sleep SECONDS`, and return that worker and its family."""

        def find():
            for worker in workers:
                family = psutil.Process(worker.popen.pid).children(recursive=True)
                if any(member.cmdline() == ["sleep", seconds] for member in family):
                    return worker, family
            return None

        return wait_until(find, ignoring=psutil.NoSuchProcess)

    def wait_for_end_of(self, family):
        def gone():
            return not any(member.is_running() and member.status() != psutil.STATUS_ZOMBIE for member in family)

        wait_until(gone, ignoring=psutil.NoSuchProcess)

    def job(self, job_id):
        return job_result(self.service, job_id)

    def ended(self, job_id):
        return wait_until(lambda: (job := self.job(job_id)).state not in OPEN_STATES and job, seconds=400, pause=0.3)

    def ends_right(self, job_id):
        """With the right culprit, no machine fault as a verdict, and no run counted twice."""
        job = self.ended(job_id)
        assert (job.error, job.conclusion.commit) == (None, self.culprit)
        assert {found.verdict for found in job.progress.verdicts} == {"good", "bad"}
        done = [step.title.split() for step in job.steps if step.kind == "run" and step.state == "done"]
        assert job.cost.runs == sum(int(words[-2]) if words[-1] == "times" else 1 for words in done)
        return job


@pytest.fixture
def cluster(production, monkeypatch, open_service, start, repo, home, tmp_path):
    monkeypatch.setenv("CULPRIT_LEASE_SECONDS", "6")
    return Cluster(open_service(), start, repo, home, tmp_path)
