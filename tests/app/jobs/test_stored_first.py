"""A job that would be built optimised uses the unoptimised builds that are stored, if its failure shows in them."""

import pytest

from app.builds.ahead import start_passes
from app.report.markdown import markdown_report
from tests.support.archives import tar
from tests.support.projects import AS_LLC, BAD, GOOD, make_history, tool_files

HANG = "sleep 600"
HANGING = {"command": "llc", "bad_when": {"timed_out": True}, "timeout": 0.4, "explain": False}
FILES = {
    "llvm/CMakeLists.txt": AS_LLC["llvm/CMakeLists.txt"].replace("'\\n", "' FLAGS='${CMAKE_CXX_FLAGS_RELEASE}'\\n")
}


@pytest.fixture
def keeper(home, request):
    """A node that keeps every commit built."""
    with (home / "culprit.toml").open("a") as config:
        config.write('[[builds.ahead]]\ncommand = "llc"\nevery = 1\n')
    return request.getfixturevalue("node")


def covered(keeper, repo, scripts):
    history = make_history(repo, scripts, FILES)
    start_passes(keeper.service)
    while keeper.step():
        pass
    return history


def built(job):
    return [step.subject for step in job.steps if step.kind == "build"]


@pytest.mark.parametrize("ends", [("good", "bad"), ()])
def test_a_hang_is_found_without_a_build(keeper, repo, ends):
    commits = covered(keeper, repo, [GOOD] * 3 + [HANG] * 2).commits
    job = keeper.bisect(**HANGING, **dict(zip(ends, (commits[0], "main"), strict=False)))
    assert (job.conclusion.commit, built(job)) == (commits[3], [])
    assert "configuration that is not optimised" in " ".join(job.conclusion.notes)


def test_a_commit_that_only_makes_an_unoptimised_build_slow_is_not_blamed_for_the_hang(keeper, repo):
    slow = "[[ $FLAGS = -O2 ]] || sleep 0.9"
    commits = covered(keeper, repo, [GOOD, slow, slow, HANG]).commits
    job = keeper.bisect(**HANGING, good=commits[0], bad="main")
    assert job.conclusion.commit == commits[3] and commits[3] in built(job)


def test_a_job_with_an_archive_is_answered_without_a_build_unless_it_asks_for_optimised_ones(keeper, repo):
    commits = covered(keeper, repo, [GOOD] * 2 + [BAD] * 2).commits
    job = {"command": "llc", "good": commits[0], "bad": "main", "files": {"a.tar.gz": tar({"a.ll": b""})}}
    by_default, asked = keeper.bisect(**job), keeper.bisect(**job, build={"optimize": True})
    assert by_default.conclusion.commit == asked.conclusion.commit == commits[2]
    assert not built(by_default) and built(asked)


def test_trunks_newest_commits_are_built_like_the_stored_ones(keeper, repo):
    history = covered(keeper, repo, [GOOD] * 6)
    for number in (6, 7):
        history.commit("Go on", tool_files(f"[[ $FLAGS = -O0 ]] && {{ {BAD}; }}", number))
    job = keeper.bisect(command="llc", good=history.commits[0], bad="main", files={"a.tar.gz": tar({"a.ll": b""})})
    assert (job.conclusion.commit, {*built(job)}) == (history.commits[6], {*history.commits[6:]})


def test_a_job_says_what_its_first_build_will_cost_before_it_starts(node, repo):
    commits = make_history(repo, [GOOD, HANG], FILES).commits
    job_id = node.submit(**HANGING, good=commits[0], bad="main")
    waiting = node.until(job_id, built)
    assert waiting.steps[-1].state == "pending"
    assert "A first build takes about 2.5 h of CPU" in markdown_report(waiting)
    assert "build.optimize = false" in markdown_report(waiting)
    assert node.finish(job_id).progress.first_build is None


def test_a_job_that_stored_builds_cannot_answer_says_what_its_own_will_cost(keeper, repo):
    history = covered(keeper, repo, [GOOD] * 3)
    newest = history.commit("Go on", tool_files(f"[[ $FLAGS = -O0 ]] || {HANG}", 3))
    job_id = keeper.submit(**HANGING, good=history.commits[0], bad="main", budget={"attempts": 3})
    assert keeper.until(job_id, built).progress.first_build is None
    assert keeper.until(job_id, lambda job: built(job).count(newest) == 2).progress.first_build.optimized_by_default


def test_another_repository_gets_no_build_in_the_kept_configuration(keeper, repo, tmp_path):
    covered(keeper, repo, [GOOD] * 2)
    job_id = keeper.submit(make_history(tmp_path / "fork", [GOOD, HANG], FILES), **HANGING)
    assert keeper.until(job_id, built).progress.first_build.optimized_by_default
