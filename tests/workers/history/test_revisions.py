"""Every way of naming a revision, and searches on histories that branch and merge."""

import pytest

from app.config import Project
from app.errors import InputError
from tests.support.projects import BAD, GOOD, make_history, tool_files
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.history.revisions import resolve

GITHUB = "https://github.com/llvm/llvm-project"


@pytest.fixture(scope="module")
def mirrored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("revisions")
    history = make_history(folder / "repo", [GOOD] * 8)
    names = {"llvmorg-14.0.0": 1, "llvmorg-14.0.6": 2, "llvmorg-17.0.6": 4, "llvmorg-17.0.10": 5, "twice": 1}
    names["llvmorg-17.0.6-rc2"] = 3
    for name, number in names.items():
        history.git("tag", "--annotate", "--message", name, name, history.commits[number])
    for name in ("release/17.x", "twice", history.commits[0][:8]):
        history.git("branch", name, history.commits[6])
    unpublished = history.git("commit-tree", "-m", "A stranger's", "-p", "main", "main^{tree}")
    history.git("update-ref", "refs/pull/1/head", unpublished)
    mirror = Mirror(folder / "home", Project(repo=str(history.folder)), TaskContext())
    mirror.update()
    return mirror, [*history.commits, unpublished]


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("{3}", 3),
        (" {3:.9} ", 3),
        ("llvmorg-14.0.0", 1),
        ("release/17.x", 6),
        ("main~2", 5),
        ("HEAD^", 6),
        ("Main", 7),
        ("llvmorg-22-init-1234-g{3:.8}", 3),
        ("17.0.6-rc2", 3),
        ("clang 17.0.6RC2", 3),
        ("clang version 17.0.6-rc2", 3),
        (f"clang version 17.0.6-rc1 ({GITHUB} {{2}})", 2),
        ("trunk", 7),
        ("2024-01-04", 3),
        ("2024-01-04T11:00:00", 2),
        ("14", 2),
        ("LLVM 14", 2),
        ("clang-17", 5),
        ("17.x", 5),
        ("17.0.6", 4),
        (GITHUB + "/commit/{3}#diff-1", 3),
        (GITHUB + "/pull/77/commits/{3}", 3),
        ("https://reviews.llvm.org/rG{3:.12}", 3),
        ("Ubuntu clang version 17.0.6 (9ubuntu1)", 4),
        ("LLVM (http://llvm.org/):\r\n  LLVM version 14.0.6\r\n  Optimized build.", 2),
        ("clang version 17.0.6 (https://example.org/packaging {0})", 4),
        (f"clang version 18.0.0git ({GITHUB}.git {{3}})\nTarget: x86_64-unknown-linux-gnu", 3),
        ("Debian clang version 15.0.0 (++20220301042136+{3:.12}-1~exp1)", 3),
    ],
)
def test_a_revision_is_understood(mirrored, text, number):
    mirror, commits = mirrored
    assert resolve(mirror, text.format(*commits)).commit == commits[number]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mian", "on no branch or tag"),
        ("main~99", "on no branch or tag"),
        ("{8}", "on no branch or tag"),
        ("twice", "ambiguous"),
        ("{0:.8}", "ambiguous"),
        ("16", "no tag for release 16"),
        ("2001-01-01", "starts after"),
        ("2024-13-01", "not a date"),
        ("--all", "not a revision"),
        ("14..17", "not a revision"),
        ("clang version 18.0.0git", "names no commit"),
        ("Apple clang version 14.0.0 (clang-1400.0.29.202)", "not LLVM's"),
    ],
)
def test_a_doubtful_revision_is_refused(mirrored, text, words):
    mirror, commits = mirrored
    with pytest.raises((InputError, ValueError), match=words):
        resolve(mirror, text.format(*commits))


def branch_off(history, start, name, scripts):
    """Returns the new commits, and leaves main checked out."""
    history.git("switch", "--quiet", "--create", name, start)
    commits = [history.commit("Backport", tool_files(script, f"{name} {n}")) for n, script in enumerate(scripts)]
    history.git("switch", "--quiet", "main")
    return commits


@pytest.mark.parametrize("cause", ["main", "backport"])
def test_release_tags_that_are_not_on_main(node, repo, cause):
    on_main = cause == "main"
    history = make_history(repo, [GOOD] * 4 + [BAD if on_main else GOOD] * 3)
    history.git("tag", "llvmorg-16.0.6", branch_off(history, history.commits[1], "release/16.x", [GOOD])[-1])
    backports = branch_off(history, history.commits[5], "release/17.x", [BAD if on_main else GOOD, BAD, BAD])
    history.git("tag", "llvmorg-17.0.6", backports[-1])
    found = node.bisect(good="16", bad="17").conclusion
    assert found.commit == (history.commits[4] if on_main else backports[1])
    assert found.commits[0].release_branches == ("release/17.x",)


def test_a_good_release_whose_branch_point_fails(node, repo):
    history = make_history(repo, [GOOD] + [BAD] * 3)
    history.git("tag", "llvmorg-16.0.6", branch_off(history, history.commits[1], "release/16.x", [GOOD])[-1])
    found = node.bisect(good="16", bad="trunk").conclusion
    assert found.kind == "no_good_revision"
    assert f"where the two meet, at {history.commits[1][:12]}" in found.summary


def test_the_fix_of_a_backport_is_not_looked_for_on_main(node, repo):
    history = make_history(repo, [GOOD] * 4)
    history.git("tag", "llvmorg-16.0.6", branch_off(history, history.commits[1], "release/16.x", [BAD])[-1])
    found = node.bisect(bad="16", find="fix", budget={"attempts": 3}).conclusion
    assert (found.kind, "is on another branch" in found.summary) == ("not_reproduced", True)


def test_the_search_goes_on_inside_a_merged_branch(node, repo):
    history = make_history(repo, [GOOD] * 3)
    side = branch_off(history, history.commits[2], "feature", [GOOD, BAD, BAD])
    history.git("merge", "--quiet", "--no-edit", "--no-ff", "feature")
    merge = history.git("rev-parse", "HEAD")
    history.commit("Later", {"stamp": "# later\n"})
    job = node.bisect(good=history.commits[0], bad="main")
    assert (job.conclusion.commit, job.conclusion.merges) == (side[1], (merge,))


@pytest.mark.parametrize("clone", [["--bare"], []])
def test_trunk_is_the_default_branch_of_a_fork_that_also_has_main(tmp_path, clone):
    history = make_history(tmp_path / "remote", [GOOD] * 2)
    history.git("checkout", "--quiet", "-b", "amd-staging")
    tip = history.commit("The fork's own")
    history.git("clone", "--quiet", *clone, ".", str(tmp_path / "clone"))
    if not clone:  # what is checked out in a working copy does not count
        history.git("-C", str(tmp_path / "clone"), "checkout", "--quiet", "main")
    for repo in (str(tmp_path / "clone"), f"file://{history.folder}"):
        mirror = Mirror(tmp_path / "home", Project(repo=repo), TaskContext())
        mirror.update()
        assert resolve(mirror, "trunk").commit == tip
