"""Repositories as people have them: shallow, partial, rewritten, out of reach, and with many worktrees."""

import os
import re
import shutil
import socket
import subprocess

import pytest

from app.config import Project
from app.errors import InputError
from app.jobs.results import read_logs
from examples.history import History
from tests.support.projects import BAD, GOOD, make_history, tool_files
from workers.context import TaskContext
from workers.history.mirror import Mirror
from workers.history.revisions import resolve
from workers.history.source import UnreachableError

INCOMPLETE = ["--depth=2", "--filter=blob:none", "--filter=tree:0", "--depth=2 --filter=blob:none"]


@pytest.fixture
def upstream(tmp_path):
    """Its fourth commit is the culprit. Release 16 is a branch from the second."""
    history = make_history(tmp_path / "upstream", [GOOD] * 3 + [BAD] * 3)
    history.git("config", "uploadpack.allowFilter", "true")
    history.git("branch", "release/16.x", unpublished(history, history.commits[1]))
    history.git("tag", "--annotate", "--message", "16", "llvmorg-16.0.6", "release/16.x")
    return history


@pytest.fixture
def served(upstream, home):
    """The project is then known by a URL. Ask for it before `node`."""
    config = f'toolkits = []\n[projects.llvm]\nrepo = "{upstream.folder.as_uri()}"\nrelease_channel = ""\n'
    (home / "culprit.toml").write_text(config)


@pytest.fixture
def clone(upstream, repo):
    def make(flags=""):
        upstream.git("clone", "--quiet", *flags.split(), upstream.folder.as_uri(), str(repo))
        return History(repo)

    return make


def unpublished(history, parent, message="Apart"):
    return history.git("commit-tree", "-m", message, "-p", parent, f"{parent}^{{tree}}")


def updated(home, address):
    mirror = Mirror(home, Project(repo=str(address)), TaskContext())
    mirror.update()
    return mirror


def state_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def log_of(node, job):
    return "".join(piece.text for piece in read_logs(node.service, job.id))


def rewrite(upstream):
    upstream.git("reset", "--quiet", "--hard", upstream.commits[0])
    return upstream.commit("Rewritten", tool_files(GOOD, "rewritten"))


@pytest.mark.parametrize(("flags", "good"), [*((flags, "16") for flags in INCOMPLETE), ("--depth=2", None)])
def test_an_incomplete_clone_is_filled_from_its_remote_and_left_unchanged(node, upstream, clone, flags, good):
    own = clone(flags)
    own.commit("Not pushed", {"stamp": "# mine\n"})
    before = state_of(own.folder)
    assert node.bisect(own, good=good, bad="HEAD").conclusion.commit == upstream.commits[3]
    assert state_of(own.folder) == before


def test_a_shallow_clone_that_holds_the_range_needs_no_remote(node, upstream, clone):
    own = clone("--depth=4")
    shutil.rmtree(upstream.folder)
    assert node.bisect(own, good="main~3", bad="main").conclusion.commit == upstream.commits[3]


@pytest.mark.parametrize("flags", INCOMPLETE)
def test_one_that_cannot_be_filled_is_refused_with_the_command_that_mends_it(node, upstream, clone, flags):
    own, away = clone(flags), upstream.folder.with_name("away")
    upstream.folder.rename(away)
    job = node.bisect(own, bad="main")
    assert (job.error.kind, job.cost.builds) == ("input", 0)
    away.rename(upstream.folder)
    subprocess.run(re.search("`(.*)`", job.error.message)[1], shell=True, check=True)
    shutil.rmtree(upstream.folder)
    assert node.bisect(own, good="16", bad="main").conclusion.commit == upstream.commits[3]


def test_a_partial_clone_goes_on_without_a_branch_whose_files_are_gone(node, upstream, clone):
    upstream.git("switch", "--quiet", "--create", "gone")
    upstream.commit("Abandoned", {"stamp": "# abandoned\n"})
    upstream.git("switch", "--quiet", "main")
    own = clone("--filter=blob:none")
    upstream.git("branch", "-D", "gone")
    job = node.bisect(own, good="main~5", bad="main")
    assert job.conclusion.commit == upstream.commits[3]
    assert "Going on without refs/remotes/origin/gone" in log_of(node, job)


@pytest.mark.parametrize("way", ["url", "path", "clone"])
def test_personal_branches_are_never_taken(home, upstream, clone, way):
    personal = {name: unpublished(upstream, "main", name) for name in ("users/kim/patch", "revert-123-patch")}
    for name, commit in personal.items():
        upstream.git("branch", name, commit)
    mirror = updated(home, {"url": upstream.folder.as_uri(), "path": upstream.folder, "clone": clone().folder}[way])
    assert resolve(mirror, "release/16.x").release == "16.0.6"
    for name, commit in personal.items():
        assert way != "url" or not mirror.has(commit)
        for text, words in ((name, "personal branch"), (commit, "under users/")):
            with pytest.raises(InputError, match=words):
                resolve(mirror, text)


def test_many_fetches_leave_few_packs(home, upstream):
    for number in range(16):
        upstream.commit("More", {f"{number}/{name}": f"{number} {name}" for name in range(110 if number % 2 else 1)})
        mirror = updated(home, upstream.folder.as_uri())
    counts = dict(line.split(": ") for line in mirror.git("count-objects", "-v").splitlines())
    assert (counts["count"], int(counts["packs"]) <= 4) == ("0", True)


def test_worktrees_share_a_mirror_and_keep_their_own_heads(home, tmp_path, upstream):
    upstream.git(
        "worktree", "add", "--quiet", "--detach", str(tmp_path / "other"), own := unpublished(upstream, "main")
    )
    mirrors = [updated(home, folder) for folder in (tmp_path / "other", upstream.folder)]
    assert [resolve(mirror, "HEAD").commit for mirror in mirrors] == [own, upstream.commits[-1]]
    assert len(list(home.glob("mirrors/*.git"))) == 1


def test_an_outage_is_a_warning_where_the_mirror_suffices(served, node, home, upstream, monkeypatch):
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    updated(home, upstream.folder.as_uri())
    shutil.rmtree(upstream.folder)
    job = node.bisect(good="16", bad="main")
    assert job.conclusion.commit == upstream.commits[3]
    assert f"Going on with the copy here, whose trunk is {upstream.commits[-1][:12]}" in log_of(node, job)
    problem = node.bisect(good="16", bad="newer").error
    assert (problem.kind, "cannot be read" in problem.message) == ("machine", True)


def test_an_upstream_that_never_answers_is_given_up(home, monkeypatch):
    monkeypatch.setattr("workers.history.source.LISTING_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(UnreachableError, match="no answer"):
        updated(home, f"git://127.0.0.1:{silent.getsockname()[1]}/llvm")


def test_a_job_is_resumed_after_a_force_push(served, node, upstream):
    stopped = node.bisect(good="main~5", bad="main", budget={"builds": 2})
    rewritten = rewrite(upstream)
    assert node.bisect(good="main~0", bad="main").error.message.count(rewritten[:12]) == 1
    assert node.go_on(stopped.id, budget={"builds": 20}).conclusion.commit == upstream.commits[3]


@pytest.mark.parametrize("collected", [False, True])
def test_a_second_node_goes_on_after_a_force_push(served, node, upstream, monkeypatch, collected):
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    job_id = node.submit(good="main~5", bad="main")
    node.step()
    rewrite(upstream)
    if collected:
        upstream.git("reflog", "expire", "--expire=now", "--all")
        upstream.git("gc", "--quiet", "--prune=now")
    shutil.rmtree(node.host.home / "mirrors")
    job = node.finish(job_id)
    if collected:
        assert "as after a force-push; start a new job" in job.error.message
    else:
        assert job.conclusion.commit == upstream.commits[3]


@pytest.mark.parametrize("part", ["HEAD", "config", "packed-refs", "objects/pack/*.pack", "objects/pack/*.idx", "blob"])
def test_a_damaged_mirror_is_cloned_again(served, node, home, upstream, part):
    mirror = updated(home, upstream.folder.as_uri())
    for path in mirror.path.glob("objects/pack/*.pack" if part == "blob" else part):
        content = path.read_bytes()
        path.unlink()
        path.write_bytes(content[:-200] + bytes(180) + content[-20:] if part == "blob" else b"[damaged")
    job = node.bisect(good=upstream.commits[0], bad=upstream.commits[-1])
    assert job.conclusion.commit == upstream.commits[3]
    assert "is damaged, so it is cloned again" in log_of(node, job)


def with_git(tmp_path, monkeypatch, script):
    """The script runs before each git."""
    (wrapper := tmp_path / "wrapper/git").parent.mkdir()
    wrapper.write_text(f'#!/bin/bash\n{script}\nexec {shutil.which("git")} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")


def test_a_fetch_that_breaks_off_starts_no_check_of_the_whole_mirror(home, upstream, tmp_path, monkeypatch):
    updated(home, upstream.folder.as_uri())
    breaking = (
        f'[[ $* = *" fetch "* ]] && echo "fatal: early EOF" && exit 128; [[ $* = *fsck* ]] && touch {home}/checked'
    )
    with_git(tmp_path, monkeypatch, breaking)
    with pytest.raises(UnreachableError, match="early EOF"):
        updated(home, upstream.folder.as_uri())
    assert not (home / "checked").exists()


def test_a_git_that_fails_makes_no_revert_a_conflict(node, repo, tmp_path, monkeypatch):
    history = make_history(repo, [GOOD, BAD])
    history.commit("Go on", {"other": ""})
    monkeypatch.setattr("app.jobs.retries.MAX_ATTEMPTS", 1)
    with_git(tmp_path, monkeypatch, '[[ $* = *commit-tree* ]] && echo "error: unknown option" >&2 && exit 129')
    end = node.bisect(good=history.commits[0], bad="main").conclusion
    assert (end.commit, end.revert) == (history.commits[1], None)
