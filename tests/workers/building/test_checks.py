"""Stored builds are held against clean ones, and can be forgotten."""

import json

import pytest
from sqlalchemy import select

from app.db.models import Build
from app.jobs.results import job_result
from tests.support.processes import culprit
from tests.support.projects import BAD, CMAKE, GOOD, make_history
from tests.support.servers import wait_until
from tests.support.stores import stored
from workers.building.checks import Checks
from workers.building.identity import build_tools
from workers.context import TaskContext

# While the node has this file, which no check sees, each build from the second commit on comes out wrong.
SPOILING = 'if test -e "$CCACHE_DIR/spoil" && ! grep -q "# 0" "${0%/*}/stamp"; then echo "exit 7"; fi > extra\n'
FILES = {
    "CMakeLists.txt": CMAKE.replace(
        "  COMMAND bash -n", "  COMMAND sh ${CMAKE_SOURCE_DIR}/spoil.sh\n  COMMAND bash -n"
    ),
    "spoil.sh": SPOILING,
}
COMMAND = 'sh "$(dirname "$(command -v tool)")/../extra" && tool'


@pytest.fixture
def commits(repo):
    return make_history(repo, [GOOD] * 3 + [BAD] * 2, FILES).commits


def bisect(node, commits):
    return node.bisect(good=commits[0], bad="main", command=COMMAND, bad_when={"exit_codes": [7, 134]})


@pytest.fixture
def misled(node, commits, home):
    """A job that spoiled builds have led to the wrong commit."""
    (home / "ccache").mkdir()
    (home / "ccache/spoil").touch()
    job = bisect(node, commits)
    (home / "ccache/spoil").unlink()
    assert job.conclusion.commit == commits[1]
    return job


def results(service):
    with service.db.read() as session:
        return {*filter(None, session.scalars(select(Build.check)))}


def test_an_idle_worker_finds_a_wrong_build_and_forgets_what_it_spoiled(misled, node, commits, start, home):
    with (home / "culprit.toml").open("a") as config:
        config.write("[builds]\ncheck_share = 1\n")
    worker = start("worker", CULPRIT_LEASE_SECONDS="2")
    worker.says(rf"differs from one from nothing \(in extra\).*Answers in doubt: {misled.id}")
    worker.stop()
    assert stored(node).keys() & set(commits) == {commits[0]}
    assert "This answer is in doubt" in job_result(node.service, misled.id).conclusion.notes[0]
    assert "differed from a clean build" in culprit("builds", "list").stdout
    assert node.go_on(misled.id).conclusion.commit == commits[3]


def test_true_builds_stay_and_checks_keep_to_their_share(node, commits):
    bisect(node, commits)
    before, checks = stored(node), Checks(node.store, build_tools())
    assert checks.is_due
    checks.check_one(TaskContext())
    assert (results(node.service), stored(node), checks.is_due) == ({"same"}, before, False)


def test_a_build_that_never_comes_out_the_same_is_not_forgotten(node, repo):
    commits = make_history(repo, [GOOD, BAD], FILES | {"spoil.sh": "date +'# %N' > extra"}).commits
    bisect(node, commits)
    Checks(node.store, build_tools()).check_one(TaskContext())
    assert (results(node.service), len(stored(node))) == ({"unrepeatable"}, 2)


def test_a_check_gives_way_to_a_job(node, repo, start, home):
    slow = 'test "$CCACHE_DIR" = /culprit/ccache || sleep 600; touch extra'
    commits = make_history(repo, [GOOD, BAD], FILES | {"spoil.sh": slow}).commits
    bisect(node, commits)
    node.retire()
    start("worker", CULPRIT_LEASE_SECONDS="2").says("Checking the stored build")
    job_id = node.submit(good=commits[0], bad="main")
    assert wait_until(lambda: job_result(node.service, job_id).conclusion).commit == commits[1]
    assert results(node.service) == set()


@pytest.mark.parametrize("way", ["commit", "node", "configuration"])
def test_the_operator_forgets_builds(misled, node, commits, way):
    (listed,) = json.loads(culprit("builds", "list", "--json").stdout)["configurations"]
    arguments = {
        "commit": [f" {commit[:8].upper()}" for commit in commits[1:] if commit in stored(node)],
        "node": ["--node", "inline"],
        "configuration": ["--configuration", listed["configuration"][:6]],
    }
    assert f"culprit resume {misled.id}" in culprit("builds", "forget", *arguments[way]).stderr
    assert stored(node).keys() == ({commits[0]} if way == "commit" else set())
    assert bisect(node, commits).conclusion.commit == commits[3]


@pytest.mark.parametrize("arguments", [[], [" "], ["%"], ["--node", "nobody"], ["--all", "--node", "_"]])
def test_forgetting_takes_nothing_that_is_not_named(node, commits, arguments):
    bisect(node, commits)
    before = stored(node)
    assert culprit("builds", "forget", *arguments).returncode == (0 if "--all" in arguments else 2)
    assert stored(node) == before


def test_an_open_job_does_without_the_runs_on_forgotten_builds(node, commits, home):
    (home / "ccache").mkdir()
    (home / "ccache/spoil").touch()
    job_id = node.submit(good=commits[0], bad="main", command=COMMAND, bad_when={"exit_codes": [7, 134]})
    node.until(job_id, lambda job: job.progress.commits_left == 1)
    (home / "ccache/spoil").unlink()
    assert culprit("builds", "forget", "--all").returncode == 0
    assert node.finish(job_id).conclusion.commit == commits[3]
