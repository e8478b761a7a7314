"""Damaged tools and workspaces mend themselves, and no commit is blamed for them."""

import os
import shutil
import subprocess

import pytest

from app.settings import load_settings
from examples import miniature
from tests.support import programs
from tests.support.inline import InlineNode
from tests.support.projects import BAD, GOOD, make_history
from tests.support.servers import wait_until
from workers.context import TaskContext
from workers.packages import conda
from workers.packages.host import Host
from workers.packages.installed import Installed


@pytest.fixture
def own_host(host, tmp_path, monkeypatch):
    """Its tools are links to the real ones, which stand in for the download."""

    def install(_cache, prefix, *_arguments, **_options):
        subprocess.run(["cp", "-a", *["-l"] * same_disk, host.prefix, prefix], check=True)
        for written_again in (".complete", ".inventory"):
            (prefix / written_again).unlink(missing_ok=True)
        shutil.rmtree(prefix / "fallbacks")

    same_disk = tmp_path.stat().st_dev == programs.SETTINGS.cache.stat().st_dev
    monkeypatch.setattr(conda, "install", install)
    monkeypatch.setenv("CULPRIT_CACHE", str(tmp_path / "cache"))
    yield Host.prepare(load_settings(), print)
    shutil.rmtree(tmp_path / "cache")


def empty(path):
    """Without writing through a hard link."""
    (path := path.resolve()).unlink()
    path.touch(0o755)


@pytest.mark.parametrize("part", ["bin/ninja", "bin/bwrap", "lib/gcc/*/*/include/c++/cstdio"])
def test_a_tool_damaged_under_a_running_worker_is_installed_again(service, own_host, repo, part):
    history, node = miniature.generate(repo), InlineNode(service, own_host)
    empty(damaged := next(own_host.prefix.glob(part)))
    job_id = node.submit(good="v1", bad="main", command="fold input.txt", files={"input.txt": "-7 / 2\n"})
    job = wait_until(lambda: (job := node.finish(job_id)).finished_at and job)  # a retry comes after a pause
    assert job.conclusion.commit == history.commits[miniature.FAULTY]
    assert damaged.stat().st_size > 0


def test_a_workspace_whose_files_were_emptied_is_rebuilt(node, repo, home):
    history = make_history(repo, [GOOD] * 5 + [BAD] * 3)
    node.bisect(good=history.commits[4], bad=history.commits[5])
    (workspace,) = home.glob("workspaces/*/")
    for name in ("index", "build/build.ninja", "configured/build.ninja", "build/CMakeCache.txt", "src/CMakeLists.txt"):
        empty(workspace / name)
    job = node.bisect(good=history.commits[0], bad="main")
    assert job.conclusion.commit == history.commits[5]
    assert "unbuildable" not in {found.verdict for found in job.progress.verdicts}


@pytest.mark.parametrize("damage", [os.unlink, empty], ids=["removed", "emptied"])
def test_a_damaged_release_counts_as_not_installed_but_a_moved_one_does_not(tmp_path, damage):
    def install():
        (program := tmp_path / "tools/old/bin/opt").parent.mkdir(parents=True)
        program.write_text("a program")

    Installed(tmp_path / "tools/old").ensure(["llvm"], install, TaskContext())
    moved = Installed((tmp_path / "tools/old").rename(tmp_path / "tools/new"))
    assert moved.holds(["llvm"])
    damage(moved.folder / "bin/opt")
    assert not moved.holds(["llvm"])
