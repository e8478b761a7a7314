"""docker-compose.yml at work, in a folder and under a name of its own. COMPOSE names the command that runs it."""

import os
import secrets
import shlex
import shutil
import subprocess
from pathlib import Path

import httpx
import tomli_w

from culprit.client import Client
from examples import miniature
from tests.support.servers import free_port, wait_until
from tests.support.slack import Slack

HERE, CHECKOUT = Path(__file__).parent, Path(__file__).parents[2]
PATIENCE_SECONDS = 1800
# The same clone in three configurations, so that one job's builds do not serve the next.
PROJECTS = {
    name: {"repo": "/repos/fold", "release_channel": "", "cmake_args": [f"-DCMAKE_CXX_FLAGS=-D{name.upper()}"]}
    for name in ("llvm", "stopped", "killed")
}


class Deployment:
    """`with Deployment(folder) as deployment`. At its end, the containers go with their images and volumes."""

    def __init__(self, folder):
        self._source, self._messages = folder / "source", folder / "slack"
        self._messages.mkdir()
        self._name, listen = f"culprit-check-{secrets.token_hex(3)}", f"127.0.0.1:{free_port()}"
        self.url = f"http://{listen}"
        self.planted = miniature.generate(folder / "fold").commits[miniature.FAULTY]
        self._settings = {
            "CHECKOUT": CHECKOUT,
            "COMPOSE_PROJECT_NAME": self._name,
            "POSTGRES_PASSWORD": secrets.token_hex(16),
            "CULPRIT_LISTEN": listen,
            "CULPRIT_URL": self.url,
            "CULPRIT_SLACK_BOT_TOKEN": Slack.bot_token,
            "CULPRIT_SLACK_CHANNEL": "bisections",
            "CULPRIT_SLACK_API_URL": "http://slack/api/",
            "CULPRIT_PROC_OPTION": "unmask=ALL" if "podman" in os.environ["COMPOSE"] else "",
        }

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.compose("down", "--volumes", "--rmi", "local")

    def install(self, commit=None, overrides=()):
        """Build and start that commit, or else the working tree, in the place of whatever runs."""
        shutil.rmtree(self._source, ignore_errors=True)
        (self._source / "keys").mkdir(parents=True)
        _output(["tar", "--extract"], cwd=self._source, input=_archive(commit))
        (self._source / ".env").write_text("".join(f"{name}='{value}'\n" for name, value in self._settings.items()))
        (self._source / "deploy/culprit.toml").write_text(tomli_w.dumps({"projects": PROJECTS}))
        self._files = ["docker-compose.yml", HERE / "overrides.yml", *overrides]
        self.up("--build")

    def up(self, *flags):
        self.compose("up", "-d", "--scale", "worker=2", *flags)
        wait_until(self._has_two_workers, PATIENCE_SECONDS, ignoring=httpx.HTTPError, pause=2)
        wait_until(lambda: self._health()["status"] == "ok")

    def compose(self, *arguments):
        files = [word for file in self._files for word in ("-f", file)]
        command = [*shlex.split(os.environ["COMPOSE"]), "-p", self._name, *files, *arguments]
        env = {name: value for name, value in os.environ.items() if name not in self._settings}  # it wins over .env
        return _output(command, cwd=self._source, env=env).decode()

    def sign_in(self):
        self.client = Client(self.url, self.compose("exec", "-T", "server", "culprit", "token", "create", "alice"))

    def submit(self, project="llvm", command="fold input.txt"):
        job = {"good": "v1", "bad": "main", "files": {"input.txt": "6 * 4\n-7 / 2\n"}}
        return self.client.submit(project=project, command=command, **job)["id"]

    def half_done_job(self, project):
        """It has judged a commit, and another is being built. Its slow runs keep it open for a while yet."""

        def is_half_done(job):
            return job["progress"]["verdicts"] and any(
                step["kind"] == "build" and step["state"] == "running" for step in job["steps"]
            )

        return self._job_once(self.submit(project, "sleep 3; fold input.txt"), is_half_done)

    def require_answer(self, job_id):
        """The job names the planted commit, and Slack hears of that once."""

        def is_announced(job):
            return any(each["channel"] == "slack" and each["state"] != "pending" for each in job["deliveries"])

        job = self._job_once(job_id, is_announced)
        assert (job["conclusion"]["kind"], job["conclusion"]["commit"]) == ("culprit", self.planted)
        messages = [path.read_text() for path in self._messages.glob("*.json")]
        (message,) = [text for text in messages if f"{self.url}/jobs/{job_id}" in text and "Culprit found" in text]
        assert self.planted[:12] in message
        return job

    def _has_two_workers(self):
        logs = self.compose("logs", "server", "worker")
        assert "error: " not in logs, logs  # the engine would restart it for ever
        return self._health()["workers"] >= 2

    def _health(self):
        return httpx.get(f"{self.url}/healthz").raise_for_status().json()

    def _job_once(self, job_id, condition):
        def look():
            job = self.client.job(job_id)
            assert job["state"] != "failed", job["error"]
            return condition(job) and job

        return wait_until(look, PATIENCE_SECONDS, pause=0.5)


def _archive(commit):
    if commit:
        return _output(["git", "archive", commit])
    names = _output(["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"])
    return _output(["tar", "--create", "--null", "--files-from=-", "--ignore-failed-read"], input=names)


def _output(command, cwd=CHECKOUT, **options):
    return subprocess.check_output(command, cwd=cwd, timeout=PATIENCE_SECONDS, **options)
