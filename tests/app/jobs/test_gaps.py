"""What a toolchain lacks is never taken for LLVM's bug. The compilers here are real, and made to lack things."""

import pytest

from app.errors import InputError
from tests.support.inline import InlineNode
from tests.support.projects import make_history
from tests.support.releases import REAL, letters, list_releases, real_tools

VECTOR = {"a.cpp": "#include <vector>\nint count(const std::vector<int> &v) { return v.size(); }\n"}
PROGRAM = {"a.cpp": "#include <string>\nint main(int n, char **) { return std::string(n, 'a').find('b') == 0; }\n"}
AS_CLANG = {
    "llvm/CMakeLists.txt": """cmake_minimum_required(VERSION 3.20)
project(LLVM NONE)
add_custom_target(clang COMMAND cat ${CMAKE_SOURCE_DIR}/../tool.sh ${CMAKE_SOURCE_DIR}/../stamp > script
  COMMAND install -D script bin/clang)
"""
}
WORKS = f'exec {REAL}/clang "$@"'
NO_HEADERS = f'exec {REAL}/clang -nostdinc "$@"'


@pytest.fixture
def try_on(home, open_service, host):
    def run(older, newer, **job):
        list_releases(home, {"14.0.0": older, "15.0.0": newer})
        return InlineNode(open_service(), host).bisect(stop_after="releases", good="14", bad="15", **job)

    return run


@pytest.mark.parametrize(
    ("flags", "command", "files"),
    [
        pytest.param("-nostdinc++", "clang++ -c a.cpp", VECTOR, id="no C++ headers"),
        pytest.param("-nostdlib++", "clang++ a.cpp", PROGRAM, id="no C++ library"),
        pytest.param("-resource-dir=/tmp", "clang -fsanitize=address a.c", {"a.c": "int main() {}"}, id="no runtime"),
    ],
)
def test_a_release_that_fails_on_anything_is_not_bad(try_on, flags, command, files):
    job = try_on(real_tools(14), real_tools(15, flags), command=command, files=files)
    assert (job.releases[1].verdict, "fails on a trivial input too" in job.releases[1].reason) == ("other", True)
    assert "regression" not in job.conclusion.summary


@pytest.mark.parametrize("command", ["clang-format a.cpp > out 2>&1", "clang-format a.cpp 2>/dev/null | cat", "llc"])
def test_a_missing_program_is_not_bad_wherever_its_errors_go(try_on, command):
    job = try_on({"clang-format": "true", "llc": "true"}, {}, command=command, files=VECTOR)
    assert (letters(job.releases), "has no program" in job.releases[1].reason) == ("go", True)


@pytest.mark.parametrize(
    ("options", "verdicts"),
    [
        pytest.param("--functions=linkage --inlining --demangle", "gb", id="LLVM's crash handler"),
        pytest.param("--demangle --inlines --default-arch=x86_64", "gb", id="a sanitizer"),
        pytest.param("--obj=a.out", "go", id="a script that wants the revision's own"),
    ],
)
def test_a_crash_handler_does_not_miss_its_symbolizer(try_on, options, verdicts):
    crashing = {"llc": f"llvm-symbolizer {options} </dev/null; kill -SEGV $$"}
    assert letters(try_on({"llc": "true"}, crashing, command="llc", files=VECTOR).releases) == verdicts


def test_a_failure_that_needs_the_source_is_bad(try_on):
    files = {"a.cpp": f'{VECTOR["a.cpp"]}static_assert(__clang_major__ < 15, "");\n'}
    assert letters(try_on(real_tools(14), real_tools(15), command="clang++ -c a.cpp", files=files).releases) == "gb"


def test_a_flag_that_the_driver_wrongly_refuses_is_bad(try_on):
    refusing = {"clang++": "echo \"clang++: error: invalid argument '-O2' not allowed with '-c'\" >&2; exit 1"}
    assert letters(try_on(real_tools(14), refusing, command="clang++ -O2 -c a.cpp", files=VECTOR).releases) == "gb"


def test_a_commit_that_breaks_every_program_is_found_and_said_to(node, repo):
    commits = make_history(repo, [WORKS] * 3 + [NO_HEADERS] * 3, AS_CLANG).commits
    found = node.bisect(good=commits[0], bad="main", command="clang -c a.cpp", files=VECTOR).conclusion
    assert found.commit == commits[3]
    assert any("fails even on a trivial input" in note for note in found.notes)


def test_a_gap_in_every_build_blames_no_commit(node, repo):
    commits = make_history(repo, [NO_HEADERS] * 6, AS_CLANG).commits
    found = node.bisect(good=commits[0], bad="main", command="clang -c a.cpp", files=VECTOR).conclusion
    assert (found.kind, "trivial input" in found.summary) == ("not_reproduced", True)


@pytest.mark.parametrize(("command", "advice"), [("clang-17 -c a.c", "call it clang"), ("lldb a.out", "do without")])
def test_a_tool_that_cannot_be_supplied_is_refused_before_any_build(node, repo, command, advice):
    commits = make_history(repo, [WORKS] * 2, AS_CLANG).commits
    with pytest.raises(InputError, match=advice):
        node.submit(good=commits[0], bad="main", command=command)
