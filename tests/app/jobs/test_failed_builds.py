"""A failed build shows its error, may be doubted, and spoils nothing for ever."""

import json
import shutil
from datetime import timedelta

import pytest
from sqlalchemy import func, select, update

from app.db.models import Build, now
from app.jobs.results import job_result
from tests.support.inline import InlineNode
from tests.support.processes import culprit
from tests.support.projects import BAD, GOOD, UNBUILDABLE, gated, make_history
from workers.housekeeping import tidy
from workers.packages.host import Host

# The build fails with the words in the file `fault`, unless the file `spared` names its commit.
FAULTY = gated("""cd "$CCACHE_DIR" && test -e fault || exit 0
grep -qxFf "$(dirname "$0")/stamp" spared || { cat fault; exit 1; }
""")


def spoil(home, words, spared=()):
    (home / "ccache").mkdir(parents=True, exist_ok=True)
    (home / "ccache/spared").write_text("".join(f"# {number}\n" for number in spared))
    (fault := home / "ccache/fault").write_text(f"{words}\n")
    return fault


@pytest.fixture
def commits(repo):
    return make_history(repo, [GOOD] * 4 + [BAD] * 4, FAULTY).commits


def test_a_tested_commit_that_is_evicted_and_no_longer_builds_leaves_a_range(node, commits, home):
    job_id = node.submit(good=commits[0], bad="main")
    node.until(job_id, lambda job: job.progress.commits_left == 1)
    for series in home.glob("builds/culprit-series-*"):
        shutil.rmtree(series)
    shutil.rmtree(home / "unpacked")
    spoil(home, "ld: error: write failed", spared={*range(8)} - {3})
    job = node.finish(job_id)
    assert (job.state, job.conclusion.candidates) == ("finished", (commits[3], commits[4]))
    assert "write failed" in job.conclusion.summary


@pytest.mark.parametrize("words", ["ld: error: write failed", "a.cpp:1:10: fatal error: 'vector' file not found"])
def test_a_passing_fault_of_the_machine_spoils_no_later_job(node, commits, home, words):
    fault = spoil(home, words, spared=[0, 1, 6, 7])
    assert node.bisect(good=commits[0], bad="main").conclusion.candidates == tuple(commits[2:7])
    fault.unlink()
    assert node.bisect(good=commits[0], bad="main").conclusion.commit == commits[4]


def test_one_broken_node_does_not_widen_the_answer(node, service, host, commits, tmp_path):
    broken = InlineNode(service, Host(tmp_path / "broken", host.prefix, sandboxed=True))
    spoil(broken.host.home, "a.cpp:1:10: error: no member named 'optional' in namespace 'std'")
    job_id = node.submit(good=commits[0], bad="main")
    while broken.step() or node.step():
        pass
    assert job_result(service, job_id).conclusion.commit == commits[4]


def test_one_error_throughout_is_shown_at_once_and_ends_the_job(node, repo):
    commits = make_history(repo, [UNBUILDABLE] * 200).commits
    job_id = node.submit(good=commits[0], bad="main")
    job = node.until(job_id, lambda job: job.cost.builds)
    assert "tool.sh: line 2: syntax error" in next(step.note for step in job.steps if step.kind == "build")
    assert [(each.verdict, "syntax error" in each.reason) for each in job.progress.verdicts] == [("unbuildable", True)]
    job = node.finish(job_id)
    assert (job.conclusion.kind, job.cost.builds) == ("not_reproduced", 4)
    assert "syntax error" in job.conclusion.summary


def test_the_terminal_prints_the_first_error(repo):
    make_history(repo, [UNBUILDABLE] * 2)
    assert (
        "does not build: tool.sh: line 2: syntax error"
        in culprit("run", "--good", "main~1", "--command", "tool").stderr
    )


@pytest.fixture
def remembered(node, repo):
    """A job that met a commit with a fault in its source, and a function that repeats it and counts its builds."""
    commits = make_history(repo, [GOOD, UNBUILDABLE, BAD]).commits

    def builds():
        return node.bisect(good=commits[0], bad="main").cost.builds

    assert (builds(), builds()) == (3, 0)
    return commits[1], builds


def test_a_remembered_failure_expires(node, remembered):
    with node.service.db.write() as session:
        session.execute(update(Build).values(created_at=now() - timedelta(days=8)))
    assert remembered[1]() == 1
    tidy(node.service, node.host, node.stores)
    with node.service.db.read() as session:
        assert session.scalar(select(func.count()).where(Build.created_at < now() - timedelta(days=1))) == 2


def test_remembered_failures_are_listed_and_forgotten(node, remembered):
    commit, builds = remembered
    listed = json.loads(culprit("unbuildable", "list", "--json").stdout)["builds"]
    assert {(row["target"], row["node"], "syntax error" in row["error"]) for row in listed} == {
        (commit, node.node.id, True)
    }
    for wrong in ([], ["0123456"], [commit, "--node", "elsewhere"]):
        assert culprit("unbuildable", "forget", *wrong).returncode == 2
    assert culprit("unbuildable", "forget", commit[:8].upper()).stderr == "Forgot 2.\n"
    assert builds() == 1
