"""Projects as reproducers, with real CMake, Make and clang."""

from pathlib import Path

import pytest
from sqlalchemy import select

from app.db.models import RunRecord
from app.errors import InputError
from app.jobs.submission import folder_of
from tests.support.applications import (
    clang_that_crashes_on,
    cmake_project,
    fake_cuda,
    offloading_tools,
    on_releases,
    write,
)
from tests.support.inline import InlineNode
from tests.support.projects import make_history
from tests.support.releases import REAL, letters, real_tools
from workers.packages.host import Host

CASES = Path(__file__).with_name("projects")
RELEASES = [real_tools(major) for major in (14, 15, 16)]
EXITS = "#include <stdlib.h>\nint main(int n, char **v) { return __clang_major__ >= atoi(v[1]); }\n"


def configure(home, text):
    (config := home / "culprit.toml").write_text(config.read_text().replace("toolkits = []", text))


@pytest.fixture
def cuda(home, tmp_path):
    configure(home, f"toolkits = ['{fake_cuda(tmp_path / 'cuda', '12.2', 'sm_80')}']")


def test_a_plain_project_is_judged_by_its_tests_though_cmake_probes_for_tools_that_are_missing(node_on):
    job = on_releases(node_on(*RELEASES), CASES / "plain-ctest")
    assert (letters(job.releases), job.progress.failure) == ("gbb", "the test 'version' fails")


def test_offload_flags_are_seen_in_the_calls_and_a_link_is_judged_without_a_gpu(cuda, node_on):
    node = node_on(offloading_tools(), offloading_tools(links_assert=False), offloading_tools())
    job = on_releases(node, CASES / "device-assert")
    assert (letters(job.releases), str(job.placement.toolkit)) == ("gbg", "CUDA 12.2")
    assert "not run, for lack of a GPU" in job.releases[0].reason
    assert job.one_file.files == ("check.cpp",)


@pytest.mark.parametrize("run", [None, "cd culprit-build && sh -c ./app || true"])
def test_device_code_never_passes_on_the_host_however_it_is_started(cuda, node_on, run):
    job = on_releases(node_on(offloading_tools(), offloading_tools()), CASES / "host-fallback", run=run)
    assert (letters(job.releases), job.waiting_for) == ("oo", "a worker with a GPU (sm_80)")
    assert {release.reason for release in job.releases} == {"compiles and links; running it needs a GPU (sm_80)"}


def test_a_program_that_asks_for_the_driver_needs_a_gpu_though_the_job_names_none(node_on):
    files = {"a.c": '#include <dlfcn.h>\nint main(void) { dlopen("libcuda.so.1", RTLD_NOW); }', "k.ll": ""}
    command = "llc -mtriple=nvptx64 k.ll && clang a.c -ldl"
    job = node_on(*RELEASES[:1]).bisect(command=command, run="./a.out", files=files, stop_after="releases")
    assert (letters(job.releases), "GPU" in job.waiting_for) == ("o", True)


def test_noting_libraries_adds_nothing_to_a_scripts_files(node_on):
    script = "llc -mtriple=nvptx64 /dev/null -o /dev/null; bash -c 'exec 3>a 4>a; echo mine >&3'; cat a"
    job = node_on(*RELEASES[:1]).bisect(command=script, stop_after="releases")
    assert job.releases[0].output == "mine\n"


def test_tests_that_were_failing_or_did_not_run_count_for_nothing(node_on, tmp_path):
    tests = """add_test(NAME always COMMAND app 1)
add_test(NAME new COMMAND app 16)
add_test(NAME skipped COMMAND app 15)
set_tests_properties(skipped PROPERTIES SKIP_RETURN_CODE 1)"""
    job = on_releases(node_on(*RELEASES), write(tmp_path / "app", cmake_project({"main.c": EXITS}, tests)))
    assert (letters(job.releases), job.progress.failure) == ("ggb", "the test 'new' fails")


def test_a_named_test_that_does_not_exist_clears_no_release(node_on):
    job = on_releases(node_on(*RELEASES[:2]), CASES / "plain-ctest", run="ctest --test-dir culprit-build -R typo")
    assert (letters(job.releases), job.releases[0].reason) == ("oo", "no test was found")


def test_a_makefile_gets_the_revisions_compiler_and_no_old_object_stands_in(node_on, tmp_path):
    rules = "CC = gcc\napp: main.o\n\t$(CC) main.o -o app\ncheck: app\n\t./app 15\n"
    folder = write(tmp_path / "app", {"Makefile": rules, "main.c": EXITS, "main.o": "stale"})
    assert letters(on_releases(node_on(*RELEASES), folder).releases) == "gbb"


def test_a_project_that_chooses_another_compiler_is_not_called_good(node_on, tmp_path):
    folder = write(tmp_path / "app", {"Makefile": f"app:\n\t{REAL}/clang main.c\n", "main.c": EXITS})
    job = on_releases(node_on(*RELEASES), folder)
    assert (job.state, job.error.kind, "g" in letters(job.releases)) == ("failed", "input", False)


def test_a_folder_of_no_known_kind_asks_for_its_command(node, tmp_path):
    with pytest.raises(InputError, match=r"is no CMake or Make project.*--command"):
        on_releases(node, write(tmp_path / "app", {"a.c": ""}))


def test_a_sites_library_is_named_while_it_is_hidden_and_found_once_it_is_mounted(
    home, node_on, open_service, tmp_path
):
    site = write(tmp_path / "spack", {"include/site.h": "int site;\n"})
    fields = {"files": {"a.c": "#include <site.h>\n"}, "stop_after": "releases"}
    node = node_on(*RELEASES[:2])
    hidden = node.bisect(command="clang -I/opt/spack/include -c a.c", **fields)
    assert "/opt/spack/include" in hidden.error.message and "sandbox.mounts" in hidden.error.message

    configure(home, f"toolkits = []\nsandbox = {{ mounts = ['{site}'], env = {{ CPATH = '{site}/include' }} }}")
    service = open_service()
    node = InlineNode(service, Host.prepare(service.settings, print))
    assert letters(node.bisect(command=f"clang -c a.c && ! touch {site}/new", **fields).releases) == "gg"


def test_the_failing_file_stands_alone_with_its_headers_in_it(node_on, tmp_path):
    node = node_on(*({"clang": clang_that_crashes_on(word)} for word in ("nothing", "lane")))
    files = {"main.c": "int main(void) {}\n", "src/lane.c": '#include "limit.h"\nint lane = LIMIT;\n'}
    job = on_releases(node, write(tmp_path / "app", cmake_project(files | {"include/limit.h": "#define LIMIT 16\n"})))
    assert (letters(job.releases), job.one_file.command) == ("gb", "clang -c lane.c")
    with node.service.db.read() as session:
        files = folder_of(session, job.id, job.one_file.files)
    assert {name: text.strip() for name, text in files.items()} == {"lane.c": b"int lane = 16;"}


CLANG_TREE = {
    "llvm/CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(LLVM NONE)
add_custom_target(clang COMMAND cat ${CMAKE_SOURCE_DIR}/../tool.sh ${CMAKE_SOURCE_DIR}/../stamp > driver
  COMMAND install -D driver bin/clang COMMAND install -D driver bin/clang++)
add_custom_target(clang-resource-headers)
""",
    "clang/CMakeLists.txt": "",
}


def search(node, repo, scripts):
    history = make_history(repo, scripts, CLANG_TREE)
    files = {"main.c": "int main(void) { return 0; }\n", "lane.c": "// remark\nint lane;\n"}
    job = node.bisect(good=history.commits[0], bad="main", command="", files=cmake_project(files), explain=False)
    return history.commits, job


def test_the_search_runs_the_one_file_and_confirms_the_pair_on_the_project(node, repo):
    scripts = [clang_that_crashes_on("nothing")] * 9 + [clang_that_crashes_on("int lane")] * 7
    commits, job = search(node, repo, scripts)
    assert (job.conclusion.commit, job.one_file.files) == (commits[9], ("lane.c",))
    with node.service.db.read() as session:
        whole = {run.target for run in session.scalars(select(RunRecord)) if "CMakeFiles" in run.facts.transcript}
    assert {target.key for target in whole} == {commits[8], commits[9], commits[15]}


def test_where_the_project_disagrees_with_its_one_file_the_project_decides(node, repo):
    """Preprocessing drops the comment, on which the crash first depended."""
    patterns = ["nothing"] * 2 + ["remark"] * 3 + ["int lane"] * 3
    commits, job = search(node, repo, [*map(clang_that_crashes_on, patterns)])
    assert job.conclusion.commit == commits[2]


def test_a_number_that_the_job_prints_is_judged_on_the_releases(node_on):
    node = node_on(*(f"echo 'Used {count} registers'" for count in (32, 32, 64)))
    job = node.bisect(good="14", bad="16", metric={"pattern": r"Used (\d+)"}, stop_after="releases")
    assert (letters(job.releases), job.conclusion.good) == ("ggb", "15.0.0")


def test_where_the_ends_measure_the_same_each_release_still_shows_its_number(node_on):
    node = node_on(*(f"echo 'Used {count} registers'" for count in (32, 40, 32)))
    job = node.bisect(good="14", bad="16", metric={"pattern": r"Used (\d+)"}, stop_after="releases")
    assert (letters(job.releases), job.releases[1].reason) == ("ooo", "measures 40, but the ends give no threshold")


def test_it_is_the_one_file_that_is_reduced(node_on):
    node = node_on(*({"clang": clang_that_crashes_on(word)} for word in ("nothing", "lane")))
    files = cmake_project({"main.c": "int main(void) {}\n", "part.c": "int unrelated;\nint lane;\n"})
    job = node.bisect(command="", files=files, only="reduce", stop_after="releases", budget={"reduce_minutes": 0.2})
    assert (job.one_file.files, "took 25 bytes down" in job.reduction.summary) == (("part.c",), True)
