"""Lit tests, clang's crash reproducers and lld's archives, as they are."""

import os
import subprocess
from pathlib import Path

import pytest

from app.errors import InputError
from app.model.spec import JobSpec
from app.report.document import evidence
from tests.support.applications import on_releases, write
from tests.support.crashes import RELEASES, UNSELECTABLE_C
from tests.support.lit_tree import TREE
from tests.support.projects import make_history, tool_files
from tests.support.releases import REAL, letters

CHECK = 'grep -q "$(sed -n "s/.*CHECK: //p" "$1")" || { echo "$1:2:10: error: CHECK: not found"; exit 1; }'
WORKING = {"llc": "echo ld.global", "FileCheck": CHECK}
CRASHING = WORKING | {"llc": 'echo "Stack dump:" >&2; kill -SEGV $$'}
RUN_LINES = Path(__file__).with_name("projects") / "run-lines.ll"


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_file_with_run_lines_is_a_job(node_on, tmp_path, ending):
    (test := tmp_path / "a.ll").write_text(RUN_LINES.read_text(), newline=ending)
    working = WORKING | {"FileCheck": "grep -q ld.global"}
    job = on_releases(node_on(working, CRASHING, CRASHING, working), test)
    assert (letters(job.releases), job.conclusion.fixed_in) == ("gbbg", "17.0.0")


def test_a_failing_check_is_bad_and_a_missing_tool_is_not(node_on):
    job = on_releases(node_on({"llc": "echo ld.global"}, WORKING, WORKING | {"llc": "echo ld.param"}), RUN_LINES)
    assert letters(job.releases) == "ogb"


def test_an_unsupported_test_is_other(node_on, tmp_path):
    (test := tmp_path / "a.ll").write_text(f"; REQUIRES: system-darwin\n{RUN_LINES.read_text()}")
    job = on_releases(node_on(WORKING), test)
    assert (letters(job.releases), "unsupported" in job.releases[0].reason) == ("o", True)


TEST = "llvm/test/CodeGen/a.ll"


def tree_with(repo, changes):
    """Each change is what the tools print, and the word that the test then wants; None where it has no test."""
    history = make_history(repo, ["echo old"], TREE)
    for number, (printed, wanted) in enumerate(changes):
        test = {TEST: f"; RUN: llvm-as\n; RUN: %compile | grep {wanted}\n"} if wanted else {}
        history.commit(f"Change {number}", tool_files(f"echo {printed}", number) | test)
    return history


@pytest.mark.parametrize(
    ("changes", "remark"),
    [
        ([("old", "old"), ("new", "new"), ("wrong", "new"), ("wrong", "new")], None),
        ([("old", "old"), ("old", "old"), ("old", "new"), ("old", "new")], f"It changed the test {TEST}"),
        ([("old", None), ("old", None), ("old", "new"), ("old", "new")], f"It added the test {TEST}"),
    ],
)
def test_each_commit_runs_its_own_copy_of_a_test_of_the_tree(node, repo, changes, remark):
    commits = tree_with(repo, changes).commits
    job = node.bisect(command="", lit=["FAIL: LLVM :: CodeGen/a.ll (1 of 9)"], good=commits[1], bad="main")
    assert job.conclusion.commit == commits[3]
    assert [each.partition(",")[0] for each in evidence(job.conclusion) if "the test" in each] == [remark] * bool(
        remark
    )
    assert {path.name for path in node.host.home.glob("workspaces/*/build/bin/*")} == {"llc", "llvm-as"}


def test_a_test_that_names_no_tool_is_refused_before_any_build(node, repo):
    tree_with(repo, [("old", "old")]).commit("Hide the tool", {TEST: "; RUN: %compile\n"})
    job = node.bisect(command="", lit=[TEST], good="main~1", bad="main")
    assert (job.error.field, job.cost.builds) == ("lit", 0) and "build.tools" in job.error.message


def test_a_mistyped_test_is_refused_before_any_build(node, repo):
    tree_with(repo, [("old", "old")])
    job = node.bisect(command="", lit=["llvm/test/CodeGen/b.ll"], good="main~1", bad="main")
    assert (job.error.field, job.cost.builds) == ("lit", 0) and "has no llvm/test/CodeGen/b.ll" in job.error.message


@pytest.mark.parametrize("fields", [{"lit": "llvm/test/../../a"}, {"lit": "a.ll"}, {"lit": TEST, "command": "llc"}])
def test_lit_takes_only_tests_of_the_known_suites_and_no_command(fields):
    with pytest.raises(InputError, match="lit"):
        JobSpec.read(fields, "The job")


def test_a_test_of_the_offload_suite_is_the_step_that_gets_a_gpu():
    spec = JobSpec.read({"lit": "offload/test/offloading/bug49021.cpp"}, "The job")
    assert (spec.command, spec.run) == ("true", "lit -v offload/test/offloading/bug49021.cpp")


@pytest.mark.parametrize("given", ["*.sh", "*.c"])
def test_what_a_crashing_clang_writes_is_a_job(node_on, host, tmp_path, given):
    mine = write(tmp_path / "mine", {"a.c": '#include "lane.h"\n', "include/lane.h": UNSELECTABLE_C})
    (written := tmp_path / "written").mkdir()
    compiling = [host.prefix / "bin/clang", "--no-default-config", f"-I{mine}/include", "-O1", "-c", "a.c"]
    subprocess.run(compiling, cwd=mine, env=os.environ | {"TMPDIR": str(written)}, capture_output=True, check=False)
    job = on_releases(node_on(*RELEASES.values()), next(written.glob(given)), bad="15")
    assert (letters(job.releases), "Cannot select" in job.progress.failure) == ("gb", True)


def test_the_archive_of_lld_is_a_job(node_on, host, tmp_path):
    write(tmp_path, {"a.c": "int missing(void); int _start(void) { return missing(); }\n"})
    for command in (["clang", "-c", "a.c"], ["ld.lld", "a.o", "--reproduce=repro.tar"]):
        subprocess.run([host.prefix / "bin" / command[0], *command[1:]], cwd=tmp_path, capture_output=True, check=False)
    node = node_on({"ld.lld": f'exec {REAL}/ld.lld --warn-unresolved-symbols "$@"'}, RELEASES["19.0.0"])
    job = on_releases(node, tmp_path / "repro.tar", bad="15")
    assert (letters(job.releases), "undefined symbol: missing" in job.progress.failure) == ("gb", True)
