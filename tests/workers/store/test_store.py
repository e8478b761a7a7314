"""What builds leave behind: the store, ccache and workspaces, shared between nodes and bounded."""

import os
import threading
from datetime import timedelta

import pytest
from sqlalchemy import select, update

from app.builds.ahead import start_passes
from app.db.models import Job, now
from app.jobs.results import read_logs
from app.jobs.submission import cancel
from examples.history import History
from tests.support import s3
from tests.support.projects import BAD, GOOD, make_history
from tests.support.stand_in import StandIn
from tests.support.stores import files_in, requests_to_buckets, size_of, stored
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.housekeeping import tidy
from workers.store.bucket import Bucket, StoreError
from workers.store.room import make_room


def notes(job):
    return " ".join(step.note or "" for step in job.steps)


def test_nodes_share_a_bucket_and_do_without_it(node_with, repo, tmp_path, monkeypatch):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)

    def bisect(node):
        job = node.bisect(good=history.commits[0], bad="main")
        assert job.conclusion.commit == history.commits[3]
        node.retire()
        return job

    with s3.bucket(tmp_path / "s3", "builds") as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        first, second, later = (node_with(name, 'store = "s3://builds/llvm"') for name in "abc")
        later.retire()
        assert bisect(first).cost.builds > 0 == bisect(second).cost.builds

        with monkeypatch.context() as forbidden:
            forbidden.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
            job = bisect(node_with("d", 'store = "s3://builds/llvm"'))
        assert "check 'builds.store'" in notes(job) and "not-the-secret" not in job.model_dump_json()

        (small := node_with("e", 'store = "s3://builds/llvm"\nstore_gb = 1e-9')).stores.settle()
        assert small.store.bucket.listing() == (["culprit-store"], [])
        small.retire()
        first.announce()
        bisect(first)
    later.announce()  # the bucket has gone since it started
    assert "check 'builds.store'" in notes(bisect(later))


def test_a_node_returns_to_its_store_and_empties_the_spare_one(node_with, repo, tmp_path, monkeypatch):
    history = make_history(repo, [GOOD, BAD])
    (tmp_path / "shared").write_text("not a folder")
    node = node_with("a", f'store = "{tmp_path}/shared"')
    assert "keeps it on its own disk" in notes(node.bisect(good=history.commits[0], bad="main"))
    assert files_in(spare := node.store)
    (tmp_path / "shared").unlink()
    monkeypatch.setattr("workers.store.stores._SPARE_SECONDS", 0)
    node.stores.try_configured()
    node.announce()
    node.stores.tidy()
    job = node.bisect(good=history.commits[0], bad="main")
    assert (job.conclusion.commit, notes(job).strip(), files_in(spare)) == (history.commits[1], "", [])
    assert files_in(node.stores.configured)


def test_a_store_whose_disk_is_unmounted_loses_nothing(node_with, repo, tmp_path):
    history = make_history(repo, [GOOD, BAD])
    node = node_with("a", f'store = "{tmp_path}/shared"')
    node.bisect(good=history.commits[0], bad="main")
    (tmp_path / "shared").rename(tmp_path / "away")
    (tmp_path / "shared").mkdir()
    remove_tree(node.host.home / "unpacked")
    assert node.bisect(good=history.commits[0], bad="main").conclusion.commit == history.commits[1]
    node.retire()
    (tmp_path / "away").rename(tmp_path / "shared")
    assert node_with("b", f'store = "{tmp_path}/shared"').bisect(good=history.commits[0], bad="main").cost.builds == 0


def test_a_store_that_is_full_before_its_bound_makes_room(node, repo, monkeypatch):
    a, b, c = make_history(repo, [GOOD, BAD, BAD]).commits
    node.bisect(good=a, bad=b, build={"assertions": False})
    write, old = Bucket.write, files_in(node.store)

    def write_if_there_is_room(*arguments):
        if old[0].exists():
            raise StoreError("The store of builds failed (No space left on device).")
        write(*arguments)

    monkeypatch.setattr(Bucket, "write", write_if_there_is_room)
    job = node.bisect(good=a, bad=c)
    assert (job.conclusion.commit, node.stores.trouble) == (b, None) and "to make room" in notes(job)


def test_a_store_in_which_removing_frees_nothing_is_not_emptied(node, repo, monkeypatch):
    commits = make_history(repo, [GOOD, BAD] * 4).commits
    for pair, build in enumerate([{"assertions": False}, {"optimize": True}, {"assertions": False, "optimize": True}]):
        node.bisect(good=commits[2 * pair], bad=commits[2 * pair + 1], build=build)
    write, shared = Bucket.write, node.store.bucket

    def write_elsewhere(bucket, *arguments, **options):
        if bucket is shared:
            raise StoreError("The store of builds failed (Disk quota exceeded).")
        write(bucket, *arguments, **options)

    monkeypatch.setattr(Bucket, "write", write_elsewhere)
    assert node.bisect(good=commits[6], bad="main").conclusion.commit == commits[7]
    assert len(shared.listing()[1]) == 2


def test_another_disk_that_is_full_costs_this_one_nothing(node, repo, home, monkeypatch):
    node.bisect(good=make_history(repo, [GOOD, BAD]).commits[0], bad="main")
    monkeypatch.setattr("workers.store.room._ROOM", 1)  # this machine's disk may really be short of room
    before = [*home.rglob("*")]
    make_room(node.service.settings)
    assert [*home.rglob("*")] == before


def test_a_stall_ends_a_transfer_and_its_length_does_not(monkeypatch):
    def stall(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        over.wait()

    with StandIn() as bucket:
        bucket._server.RequestHandlerClass.do_GET, over = stall, threading.Event()
        for name, value in (s3.environment(bucket.url) | {"AWS_READ_TIMEOUT": "1s"}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(StoreError, match="body error"):
            Bucket("s3://builds").read("anything")
        over.set()
    assert (os.environ["AWS_TIMEOUT"], os.environ["AWS_READ_TIMEOUT"]) == ("6h", "1s")


def test_the_least_recently_used_builds_go_and_the_database_knows(node_with, repo):
    (a, b, c, d), node = make_history(repo, [GOOD, BAD] * 2).commits, node_with("a", "")
    kept, other = {"good": a, "bad": b}, {"good": c, "bad": d, "build": {"assertions": False}}
    for job in (kept, other, kept):
        node.bisect(**job)
    small = node_with("a", f"store_gb = {(size_of(node.store) - 1) / 1e9}")
    small.stores.settle()
    small.retire()
    assert [node.bisect(**job).cost.builds for job in (kept, other)] == [0, 2]


def test_a_store_too_small_for_one_build_still_finishes_the_job_and_removes_only_its_own(node_with, repo, home):
    history = make_history(repo, [GOOD] * 3 + [BAD] * 3)
    foreign = ["backup.tar.zst", f"{'a' * 64}.tar.zst", "objects/notes", f"culprit-series-{'0' * 24}/pack-0"]
    for name in foreign:
        Bucket(str(home / "builds")).write(name, b"precious")
    node = node_with("a", "store_gb = 1e-9")
    assert node.bisect(good=history.commits[0], bad="main").conclusion.commit == history.commits[3]
    node.stores.tidy()
    assert stored(node) == {} and all((home / "builds" / name).exists() for name in foreign)


def test_what_earlier_releases_stored_goes_and_nothing_else(node_with, home):
    theirs = [f"{'a' * 64}.tar.zst", f"objects/{'b' * 32}", f"builds/{'c' * 64}", f"index/{'d' * 16}", "id"]
    foreign = ["backup.tar.zst", "objects/notes", "builds/README"]
    for name in (*theirs, *foreign):
        Bucket(str(home / "builds")).write(name, b"0123456789abcdef")
    node_with("a", "").stores.tidy()
    assert [name for name in (*theirs, *foreign) if (home / "builds" / name).exists()] == foreign


def test_a_full_store_keeps_trunks_newest_commits_and_is_not_filled_for_ever(node_with, repo, monkeypatch):
    history = make_history(repo, [GOOD] * 16)
    node = node_with("a", 'store_gb = 8e-6\n[[builds.ahead]]\ncommand = "tool"\nevery = 1')

    def keep_up(hours):
        monkeypatch.setattr("app.builds.ahead.now", lambda: now() + timedelta(hours=hours))
        start_passes(node.service)
        return sum(work.task.kind == "build" for work in iter(node.step, None))

    assert keep_up(0) < 16
    kept = stored(node)
    assert len(kept) >= 2 and kept.keys() == {*history.commits[-len(kept) :]}
    assert keep_up(1) == 0
    newest = history.commit("More", {"stamp": "# more"})
    assert keep_up(2) == 1 and newest in stored(node) and size_of(node.store) <= 8000
    with node.service.db.read() as session:
        assert {*session.execute(select(Job.commits, Job.kind))} == {(None, None)}


def test_requests_follow_what_changed_and_not_how_much_a_build_holds(node_with, repo, tmp_path):
    history, node = History(repo), node_with("a", f'store = "{tmp_path}/shared"')
    copying = "cmake_minimum_required(VERSION 3.20)\nproject(tool NONE)\nfile(COPY bin DESTINATION .)\n"

    def build(number, count):
        files = {f"bin/{each}": f"{[*range(each, each + 999)]} {number}" for each in range(count)}
        commit = history.commit("Change", files | {"CMakeLists.txt": copying})
        job_id = node.submit(bad=commit, command="false")
        node.until(job_id, lambda job: any(step.kind == "build" for step in job.steps))
        with requests_to_buckets() as requests:
            node.step()
        cancel(node.service, job_id)
        return stored(node)[commit], requests.total()

    for number in range(7):
        build(number, 50)
    digest, to_store = build(7, 1)
    with (
        requests_to_buckets() as to_restore,
        node_with("b", f'store = "{tmp_path}/shared"').store.unpacked(digest, None, TaskContext()) as top,
    ):
        assert len([*top.glob("bin/*")]) == 50
    assert to_store < 20 and to_restore.total() < 20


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
    tidy(node_with("a", f'shared_ccache = "{shared}"\nccache_gb = 0.00001').service, first.host, first.stores)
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
        tidy(node.service, node.host, node.stores)
        assert (abandoned.exists(), in_use.exists()) == (False, True)
    assert not older_workspace.exists()
    assert len([*node.host.home.glob("workspaces/*/")]) == 1
    assert not read_logs(node.service, old.id)
    assert read_logs(node.service, recent.id)
