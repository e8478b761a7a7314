"""The containers on empty volumes. `make test-containers` runs this."""

from datetime import UTC, datetime

import httpx
import pytest

from tests.containers.deployment import Deployment
from tests.support.slack import Slack


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("service")) as deployment:
        deployment.install()
        deployment.sign_in()
        yield deployment


def test_a_job_reaches_its_commit_and_slack(deployment):
    job = deployment.require_answer(deployment.submit())
    assert len({step["node"] for step in job["steps"] if step["state"] == "done"}) == 2


def test_the_image_holds_the_pages(deployment):
    assert "<form" in httpx.get(f"{deployment.url}/sign-in").raise_for_status().text


def test_only_the_server_has_slacks_token(deployment):
    assert Slack.bot_token in deployment.compose("exec", "-T", "server", "env")
    assert Slack.bot_token not in deployment.compose("exec", "-T", "worker", "env")


def test_a_reproducer_is_confined(deployment):
    sees_nothing = 'test -z "$CULPRIT_DATABASE_URL" && ! test -e /data && ! grep eth /proc/net/dev'
    deployment.require_answer(deployment.submit(command=f"{sees_nothing} && fold input.txt"))


@pytest.mark.parametrize(("project", "ending"), [("stopped", "down"), ("killed", "kill")], ids=["down", "kill"])
def test_a_job_outlasts(deployment, project, ending):
    before = deployment.half_done_job(project)
    deployment.compose(ending)
    ended_at = datetime.now(UTC)
    deployment.up()
    after = deployment.require_answer(before["id"])
    assert datetime.fromisoformat(after["finished_at"]) > ended_at
    assert all(step in after["steps"] for step in before["steps"] if step["state"] == "done")
