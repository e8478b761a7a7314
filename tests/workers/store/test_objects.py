"""LLVM's programs are stored as their objects. The tree here is a miniature with real compiles and links."""

import functools
import itertools
import random
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from workers.store.blobs import Blobs

from app.errors import MachineError
from app.jobs.submission import cancel
from examples.history import History
from workers.context import TaskContext
from workers.store.bucket import Bucket
from workers.store.builds import Store
from workers.store.eviction import heads_in, trim_store
from workers.store.manifest import Manifest
from workers.toolchains.host import remove_tree

CMAKE = """cmake_minimum_required(VERSION 3.20)
project(LLVM C)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_library(Support STATIC table.c status.c)
foreach(tool llc opt)
  add_executable(${tool} main.c)
  target_link_libraries(${tool} Support)
endforeach()
"""
NOISE = 100_000
TREE = {
    "llvm/CMakeLists.txt": CMAKE,
    "llvm/main.c": "extern char table[]; int status(void); int main(void) { return status() + (table[1] & 0); }\n",
    "llvm/table.c": f"char table[] = {{{','.join(map(str, random.Random(1).randbytes(NOISE)))}}};\n",
}
JOB = {"command": "llc", "bad": "main", "explain": False}


@pytest.fixture
def history(repo):
    history = History(repo)
    for number, status in enumerate([0, 0, 0, 1, 1]):
        code = f"int version = {number}; int status(void) {{ return {status}; }}\n"
        history.commit(f"Change {number}", TREE | {"llvm/status.c": code})
    return history


def finds_it(node, history, **fields):
    job = node.bisect(good=history.commits[0], **JOB | fields)
    assert job.conclusion.commit == history.commits[3]
    return job


def test_builds_share_their_objects_and_only_the_called_tool_is_linked(node, history, home):
    finds_it(node, history, command="opt; llc")
    stored = sum(entry.size for entry in node.store.bucket.entries("objects").values())
    assert len(heads_in(node.store)) >= 3 and NOISE < stored < 1.3 * NOISE
    remove_tree(home / "unpacked")
    assert finds_it(node, history).cost.builds == 0
    assert {path.name for path in home.glob("unpacked/*/bin/*")} == {"llc"}


def test_the_node_that_built_a_toolchain_does_not_link_it_again(node, history, monkeypatch):
    monkeypatch.setattr(Store, "unpacked", lambda *_: pytest.fail("It was restored."))
    assert node.bisect(good=history.commits[2], **JOB | {"bad": history.commits[3]}).conclusion.kind == "culprit"


def test_cmake_runs_again_only_when_its_files_change(node, history, home):
    counting = CMAKE + 'file(APPEND ${CMAKE_BINARY_DIR}/configured "x")\n'
    changes = [{"llvm/CMakeLists.txt": counting}, {"llvm/a.h": ""}, {"llvm/CMakeLists.txt": counting + "# more\n"}]
    counts = []
    for change in changes:
        node.bisect(**JOB | {"good": history.commit("Change", change), "bad": None, "find": "fix"})
        counts += [len(path.read_text()) for path in home.glob("workspaces/*/build/configured")]
    assert counts == [1, 1, 2]


def test_a_job_among_stored_commits_builds_nothing(node, history):
    for good, bad in itertools.pairwise(history.commits):
        node.bisect(**JOB | {"good": good, "bad": bad, "command": "llc; false"})
    job = finds_it(node, history)
    assert (job.conclusion.revert, [step for step in job.steps if step.kind == "build"]) == (None, [])


def test_llvms_own_tools_are_restored_without_the_runtimes():
    manifest = Manifest(files={"bin/llc": ("a",), "lib/libomp.so": ("b",)}, programs={"bin/opt": "c", "bin/clang": "d"})
    assert [len(manifest.files_behind(tools)) for tools in (["opt", "llc"], ["opt", "clang"], None)] == [1, 2, 2]


def test_a_program_that_needs_more_than_its_objects_is_stored_whole(node, history):
    script = "target_link_options(llc PRIVATE -Wl,--version-script=${CMAKE_SOURCE_DIR}/exports)"
    history.commit("Export less", {"llvm/CMakeLists.txt": CMAKE + script, "llvm/exports": "{ local: *; };"})
    finds_it(node, history)
    assert {"bin/llc" in node.store.manifest_of(digest)[1].files for digest in heads_in(node.store)} == {True, False}


def test_one_new_build_mends_an_object_that_all_share(node, history, home):
    finds_it(node, history)
    shared = max(home.glob("builds/objects/*"), key=lambda path: path.stat().st_size)
    shared.write_bytes(shared.read_bytes()[:-99] + bytes(99))
    remove_tree(home / "unpacked")
    assert finds_it(node, history).cost.builds == 1


@pytest.mark.parametrize("written", [0, 2])
def test_a_build_that_was_stored_halfway_is_made_again(node, history, monkeypatch, written):
    writes, write = itertools.count(), Blobs.write

    def dying(blobs, packed):
        if next(writes) >= written:
            raise MachineError("The worker died.")
        write(blobs, packed)

    monkeypatch.setattr(Blobs, "write", dying)
    job_id = node.submit(good=history.commits[0], **JOB)
    node.until(job_id, lambda job: any(step.fault == "machine" for step in job.steps))
    monkeypatch.setattr(Blobs, "write", write)
    cancel(node.service, job_id)
    assert heads_in(node.store)
    finds_it(node, history)


def test_eviction_keeps_what_a_later_build_was_compressed_against(node_with, history):
    node = node_with("a", "")
    finds_it(node, history)
    heads, old_archive = heads_in(node.store), f"{'a' * 64}.tar.zst"
    node.store.bucket.write(old_archive, b"of an earlier version")
    trim_store(node_with("a", "store_gb = 1e-9").service, node.store, keep=(last := max(heads, key=heads.get)))
    assert ([*heads_in(node.store)], node.store.bucket.holds(old_archive)) == ([last], False)
    with node.store.unpacked(last, None, node.host, TaskContext()) as toolchain:
        assert (toolchain / "bin/llc").stat().st_size > NOISE


def test_a_commit_that_changes_nothing_that_is_read_costs_no_build(node, history):
    for path in ("llvm/test/a.ll", "lldb/a.cpp", "clang/a.cpp", "llvm/utils/gn/a", "llvm/utils/a.py", "cmake/a"):
        history.commit("Change one file", {path: ""})
    jobs = [node.bisect(**JOB | {"good": history.commits[2], "bad": commit}) for commit in history.commits[4:]]
    firsts = (next(step for step in job.steps if step.kind == "build") for job in jobs)
    assert [step.cpu_seconds > 0 for step in firsts] == [True, False, False, False, False, True, True]


def test_a_file_that_changes_often_stays_small_and_quick_to_read(tmp_path):
    blobs, content, chain = Blobs(Bucket(str(tmp_path), None)), bytearray(random.Random(2).randbytes(NOISE)), ()
    for number in range(30):
        content[number * 1000 : number * 1000] = b"inserted"
        blobs.write(packed := blobs.pack(bytes(content), chain))
        chain = packed.chain
        assert (blobs.read(chain), len(chain) <= 8) == (content, True)
    assert sum(entry.size for entry in blobs.bucket.entries("objects").values()) < 1.1 * NOISE


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_laptop_runs_a_teams_published_builds(node_with, history, tmp_path, monkeypatch):
    team = node_with("team", f'store = "{tmp_path}/public"\npublish = true')
    finds_it(team, history, command="opt; llc")
    monkeypatch.setenv("CULPRIT_DATABASE_URL", f"sqlite:///{tmp_path}/laptop.db")
    with served(tmp_path / "public") as url:
        laptop = node_with("laptop", f'published = "{url}"')
        assert (finds_it(laptop, history).cost.builds, heads_in(laptop.store)) == (0, {})
