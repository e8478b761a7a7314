"""Today's containers on the volumes that the last release has filled. `make test-containers` runs this."""

from datetime import UTC, datetime

from tests.containers.deployment import HERE, Deployment

LAST_RELEASE = "5eab042d69490bc28d3845f7c8eb4e1aaee0473d"


def test_jobs_outlast_an_upgrade(tmp_path):
    with Deployment(tmp_path) as deployment:
        deployment.install(LAST_RELEASE, [HERE / "last_release.yml"])
        deployment.sign_in()
        finished = deployment.require_answer(deployment.submit())
        log = list(deployment.client.logs(finished["id"]))
        unfinished = deployment.half_done_job("stopped")
        deployment.compose("stop", "worker")  # or it would end while the new images are built
        stopped_at = datetime.now(UTC)

        deployment.install()

        assert deployment.require_answer(finished["id"])["finished_at"] == finished["finished_at"]
        assert list(deployment.client.logs(finished["id"])) == log != []
        assert datetime.fromisoformat(deployment.require_answer(unfinished["id"])["finished_at"]) > stopped_at
        deployment.require_answer(deployment.submit())
