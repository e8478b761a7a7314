"""LLVM's programs are stored as their objects. The tree here is a miniature with real compiles and links."""

import itertools
import random

import pytest

from app.errors import MachineError
from app.jobs.submission import cancel
from examples.history import History
from tests.support.stores import files_in, size_of, stored
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.store import toolchains
from workers.store.bucket import Bucket
from workers.store.builds import Store
from workers.store.files import Files
from workers.store.manifest import Manifest
from workers.store.patches import Link, checksum
from workers.store.series import SeriesFolder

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
    assert len(stored(node)) >= 3 and NOISE < size_of(node.store) < 1.3 * NOISE
    remove_tree(home / "unpacked")
    assert finds_it(node, history).cost.builds == 0
    assert {path.name for path in home.glob("unpacked/*/bin/*")} == {"llc"}


def test_the_node_that_built_a_toolchain_does_not_link_it_again(node, history, monkeypatch):
    monkeypatch.setattr(Store, "unpacked", lambda *_: pytest.fail("It was restored."))
    assert node.bisect(good=history.commits[2], **JOB | {"bad": history.commits[3]}).conclusion.kind == "culprit"


def test_a_job_among_stored_commits_builds_nothing(node, history):
    for good, bad in itertools.pairwise(history.commits):
        node.bisect(**JOB | {"good": good, "bad": bad, "command": "llc; false"})
    job = finds_it(node, history)
    assert (job.conclusion.revert, [step for step in job.steps if step.kind == "build"]) == (None, [])


def test_llvms_own_tools_are_restored_without_the_runtimes():
    manifest = Manifest(
        files=dict.fromkeys(["bin/llc", "lib/libomp.so"], (Link("a", "", 0, 0),)),
        programs={"bin/opt": "c", "bin/clang": "d"},
    )
    assert [len(manifest.files_behind(tools)) for tools in (["opt"], ["opt", "llc"], ["clang"], None)] == [1, 2, 2, 2]


def test_a_program_that_needs_more_than_its_objects_is_stored_whole(node, history):
    script = "target_link_options(llc PRIVATE -Wl,--version-script=${CMAKE_SOURCE_DIR}/exports)"
    history.commit("Export less", {"llvm/CMakeLists.txt": CMAKE + script, "llvm/exports": "{ local: *; };"})
    finds_it(node, history)
    folders = {
        digest: node.store.folder_of(node.store.series_of(digest), TaskContext()) for digest in stored(node).values()
    }
    assert {"bin/llc" in folder.manifest_of(digest)[1].files for digest, folder in folders.items()} == {True, False}


@pytest.mark.parametrize("folder", ["builds", "objects"])
def test_files_that_a_power_cut_filled_with_zeros_cost_at_most_builds(node, history, home, folder):
    finds_it(node, history)
    remove_tree(home / "unpacked")
    remove_tree(home / "workspaces")
    if folder == "builds":
        remove_tree(home / "objects")
    for path in files_in(node.store) if folder == "builds" else home.glob("objects/*"):
        path.write_bytes(bytes(path.stat().st_size))
    job = finds_it(node, history)
    assert (job.cost.builds > 0) == any("damaged" in (step.note or "") for step in job.steps) == (folder == "builds")


def test_a_new_build_is_stored_though_the_one_before_it_is_damaged(node, history):
    node.bisect(good=history.commits[0], **JOB | {"bad": history.commits[1], "command": "llc; false"})
    for path in files_in(node.store):
        path.write_bytes(bytes(path.stat().st_size))
    assert any("damaged" in (step.note or "") for step in finds_it(node, history).steps)


@pytest.mark.parametrize("written", [0, 2])
def test_a_build_that_was_stored_halfway_is_made_again(node, history, monkeypatch, written):
    writes, write = itertools.count(), Bucket.write

    def dying(*arguments):
        if next(writes) >= written:
            raise MachineError("The worker died.")
        write(*arguments)

    monkeypatch.setattr(Bucket, "write", dying)
    job_id = node.submit(good=history.commits[0], **JOB)
    node.until(job_id, lambda job: any(step.fault == "machine" for step in job.steps))
    monkeypatch.setattr(Bucket, "write", write)
    cancel(node.service, job_id)
    assert (len(files_in(node.store)), stored(node)) == (written, {})
    finds_it(node, history)


def test_a_node_that_links_other_bytes_takes_no_build_from_the_others(node_with, history, tmp_path, monkeypatch):
    sound, odd = (node_with(name, f'store = "{tmp_path}/shared"') for name in "ab")
    finds_it(sound, history)
    before, link = stored(sound), toolchains.link

    def link_oddly(links, program, folder, host, context):
        linked = link(links, program, folder, host, context)
        linked.write_bytes(linked.read_bytes() + b"odd" * (host is odd.host))
        return linked

    monkeypatch.setattr(toolchains, "link", link_oddly)
    sound.retire()
    assert any("links to other bytes" in (step.note or "") for step in finds_it(odd, history).steps)
    odd.retire()
    sound.announce()
    remove_tree(sound.host.home / "unpacked")
    assert before.items() <= stored(sound).items() and finds_it(sound, history).cost.builds == 0


def test_a_file_that_changes_often_stays_small_and_quick_to_read(tmp_path):
    def folder_on(node):
        return SeriesFolder(Bucket(str(tmp_path)), "series", bytes(32), Files(tmp_path / node), TaskContext())

    writer, content, chain = folder_on("writer"), bytearray(random.Random(2).randbytes(NOISE)), ()
    for number in range(30):
        content[number * 1000 : number * 1000] = b"inserted"
        (path := tmp_path / str(number)).write_bytes(content)
        chain = writer.add_files({(own := checksum(content)): (path, chain)})[own]
        folder_on(f"reader {number}").bring([chain])
        assert (Files(tmp_path / f"reader {number}").read(own), len(chain) <= 8) == (content, True)
    assert writer.written_bytes < 1.1 * NOISE
