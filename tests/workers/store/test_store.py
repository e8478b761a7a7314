"""What builds leave behind: the store, ccache and workspaces, shared between nodes and bounded."""

import os
import threading
from datetime import timedelta

import pytest
from sqlalchemy import select, update
from workers.store.blobs import names_of

from app.db.models import Build, Job, now
from app.errors import MachineError
from app.jobs.results import read_logs
from app.settings import load_settings
from examples.history import History
from tests.support import s3
from tests.support.projects import BAD, GOOD, make_history
from tests.support.stand_in import StandIn
from workers.housekeeping import tidy
from workers.store.builds import Store
from workers.store.eviction import heads_in, trim_store
from workers.toolchains.host import remove_tree


def stored(node):
    with node.service.db.read() as session:
        return {build.target.key: build.digest for build in session.scalars(select(Build)) if build.store}


def test_nodes_share_a_bucket(node_with, repo, tmp_path, monkeypatch):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)
    with s3.bucket(tmp_path / "s3", "builds") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        first, second = (node_with(name, 'store = "s3://builds/llvm"') for name in "ab")
        jobs = [node.bisect(good=history.commits[0], bad="main") for node in (first, second)]
        assert [job.conclusion.commit for job in jobs] == [history.commits[3]] * 2
        assert jobs[1].cost.builds == 0 < jobs[0].cost.builds
        assert heads_in(second.store).keys() == {*stored(first).values()}

        trim_store(node_with("c", 'store = "s3://builds/llvm"\nstore_gb = 1e-9').service, first.store)
        assert not heads_in(first.store) | first.store.bucket.entries("objects")

        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
        with pytest.raises(MachineError, match=r"check 'builds\.store'") as refusal:
            Store(load_settings())
        assert "not-the-secret" not in str(refusal.value)


def test_a_stall_ends_a_transfer_and_its_length_does_not(home, monkeypatch):
    def stall(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        over.wait()

    (home / "culprit.toml").write_text('[builds]\nstore = "s3://builds"')
    with StandIn() as bucket:
        handler, over = bucket._server.RequestHandlerClass, threading.Event()
        handler.do_PUT, handler.do_GET = lambda request: request.send_error(412), stall
        for name, value in (s3.environment(bucket.url) | {"AWS_READ_TIMEOUT": "1s"}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(MachineError, match="body error"):
            Store(load_settings())
        over.set()
    assert (os.environ["AWS_TIMEOUT"], os.environ["AWS_READ_TIMEOUT"]) == ("6h", "1s")


def test_the_least_recently_used_builds_go_and_the_database_knows(node_with, repo):
    history = make_history(repo, [GOOD, BAD, GOOD, BAD])
    node, (a, b, c, d) = node_with("a", ""), history.commits
    for good, bad in ((a, b), (c, d), (a, b)):
        node.bisect(good=good, bad=bad)
    manifests, sizes = (
        [node.store.manifest_of(stored(node)[each]) for each in (a, b)],
        node.store.bucket.entries("objects"),
    )
    blobs = {name for chain, manifest in manifests for name in (*names_of(chain), *manifest.blobs)}
    room = sum(sizes[name].size for name in blobs) / 0.9
    trim_store(node_with("a", f"store_gb = {(room + 1) / 1e9}").service, node.store)
    assert stored(node).keys() == {a, b}
    assert (heads_in(node.store).keys(), node.store.bucket.entries("objects").keys()) == (
        {*stored(node).values()},
        blobs,
    )
    assert node.bisect(good=c, bad=d).cost.builds == 2


def test_a_store_too_small_for_one_build_still_finishes_the_job(node_with, repo):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)
    node = node_with("a", "store_gb = 1e-9")
    assert node.bisect(good=history.commits[0], bad="main").conclusion.commit == history.commits[3]
    assert len(heads_in(node.store)) == 1


def test_a_damaged_build_is_made_again(node, repo, home):
    history = make_history(repo, [GOOD, BAD])
    node.bisect(good=history.commits[0], bad="main")
    (home / "builds/builds" / stored(node)[history.commits[1]]).write_bytes(b"damaged")
    assert node.bisect(good=history.commits[0], bad="main").cost.builds == 0  # the node has it unpacked
    remove_tree(home / "unpacked")
    job = node.bisect(good=history.commits[0], bad="main")
    assert (job.conclusion.commit, job.cost.builds) == (history.commits[1], 1)


def precompiled_history(folder):
    """The header's one value goes from A to B and back. It never changes its size."""
    cmake = """cmake_minimum_required(VERSION 3.20)
    project(tool CXX)
    set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
    add_executable(tool main.cpp)
    target_precompile_headers(tool PRIVATE width.h)
    target_compile_options(tool PRIVATE "SHELL:-Xclang -fno-pch-timestamp")
    """
    history = History(folder)
    history.commit("Start", {"CMakeLists.txt": cmake, "main.cpp": "int main() { return width(); }\n"})
    for value in (0, 1, 0, 1):
        history.commit(f"Make it {value}", {"width.h": f"inline int width() {{ return {value}; }}\n"})
    return history.commits[1:]


def compiles(job):
    return [(step.cache_hits, step.cache_misses) for step in job.steps if step.kind == "build"]


def test_precompiled_headers_go_from_a_to_b_and_back_through_ccache(node, repo):
    a, b, a_again, b_again = precompiled_history(repo)
    first, second = node.bisect(good=a, bad=b), node.bisect(good=a_again, bad=b_again)
    assert (first.conclusion.commit, second.conclusion.commit) == (b, b_again)
    assert compiles(first)[1] == (0, 2)
    assert compiles(second) == [(2, 0)] * 2


def test_a_node_compiles_nothing_that_another_has_put_in_the_shared_ccache(node_with, repo, tmp_path):
    a, b, a_again, b_again = precompiled_history(repo)
    shared = tmp_path / "shared ccache"
    first, second = (node_with(name, f'shared_ccache = "{shared}"\nccache_gb = 1') for name in "ab")
    assert compiles(first.bisect(good=a, bad=b))[1] == (0, 2)
    job = second.bisect(good=a_again, bad=b_again)
    assert job.conclusion.commit == b_again
    assert [(hits >= 2, misses) for hits, misses in compiles(job)] == [(True, 0)] * 2

    def size():
        return sum(path.stat().st_size for path in shared.rglob("*") if path.is_file())

    before = size()
    tidy(node_with("a", f'shared_ccache = "{shared}"\nccache_gb = 0.00001').service, first.host)
    assert size() < before / 2


def test_idle_workspaces_abandoned_scratch_and_old_logs_are_removed(node_with, repo):
    history = make_history(repo, [GOOD, BAD])
    node = node_with("a", "workspaces_gb = 1e-9\nlog_days = 2")
    old = node.bisect(good=history.commits[0], bad="main")
    (older_workspace,) = node.host.home.glob("workspaces/*/")
    recent = node.bisect(good=history.commits[0], bad="main", build={"optimize": True})
    with node.service.db.write() as session:
        session.execute(update(Job).where(Job.id == old.id).values(finished_at=now() - timedelta(days=3)))
    (abandoned := node.host.home / "scratch/abandoned").mkdir()
    with node.host.scratch() as in_use:
        for folder in (abandoned, in_use):
            os.utime(folder, (0, 0))
        tidy(node.service, node.host)
        assert (abandoned.exists(), in_use.exists()) == (False, True)
    assert not older_workspace.exists()
    assert len([*node.host.home.glob("workspaces/*/")]) == 1
    assert not read_logs(node.service, old.id)
    assert read_logs(node.service, recent.id)
