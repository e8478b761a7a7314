"""Generated tables are cached, in a tree that calls its TableGen as LLVM does."""

from examples.history import History
from tests.support.inline import InlineNode
from workers.holding import remove_tree

CMAKE = """cmake_minimum_required(VERSION 3.20)
project(LLVM CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_library(LLVMTableGen Offset.cpp)
add_executable(llvm-tblgen TableGen.cpp)
target_link_libraries(llvm-tblgen LLVMTableGen)
add_subdirectory(lib)
"""
LIB = """set(CMAKE_INCLUDE_CURRENT_DIR ON)
add_custom_command(OUTPUT Gen.inc GenEnums.inc DEPENDS llvm-tblgen X86.td DEPFILE Gen.inc.d COMMAND
  llvm-tblgen /culprit/ccache/runs ${CMAKE_CURRENT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/X86.td ADDED
  -o Gen.inc -d Gen.inc.d)
add_custom_command(OUTPUT Other.inc COMMAND ${CMAKE_COMMAND} -E touch Other.inc)
add_executable(llc llc.cpp Unmoved.cpp Gen.inc Other.inc)
"""
# The status is the sum of the main file, an included file, an argument and a function of TableGen's own.
TABLEGEN = r"""#include <fstream>
#include <string>
int offset();
int main(int, char **argv) {
  std::string included = std::string(argv[2]) + "/Included.td", output = argv[6];
  int first, second;
  std::ofstream(argv[1], std::ios::app) << "run\n";
  if (!(std::ifstream(argv[3]) >> first) || !(std::ifstream(included) >> second))
    return puts("error: expected a number"), 1;
  std::ofstream(output.c_str()) << "// always the same\n";
  std::ofstream(output.substr(0, output.size() - 4) + "Enums.inc") << first + second + atoi(argv[4]) + offset();
  std::ofstream(argv[8]) << output << ": " << included << "\n";
}
"""
TREE = {
    "llvm/CMakeLists.txt": CMAKE,
    "llvm/TableGen.cpp": TABLEGEN,
    "llvm/Offset.cpp": "int offset() { return 0; }\n",
    "llvm/lib/CMakeLists.txt": LIB.replace("ADDED", "0"),
    "llvm/lib/X86.td": "0\n",
    "llvm/lib/Included.td": "0\n",
    "llvm/lib/Unmoved.cpp": '#include "Gen.inc"\n',
    "llvm/lib/llc.cpp": 'int main() { return\n#include "GenEnums.inc"\n; }\n',
}
FAULTS = {
    "llvm/lib/X86.td": "1\n",
    "llvm/lib/Included.td": "1\n",
    "llvm/lib/CMakeLists.txt": LIB.replace("ADDED", "1"),
    "llvm/Offset.cpp": "int offset() { return 1; }\n",
}


def bisect(node, history, files):
    """Over two new commits: the sound tree, and one with these files."""
    good = history.commit("Start again", TREE | {"llvm/Round.txt": str(len(history.commits))})
    bad = history.commit("Change the status", files)
    return node.bisect(good=good, bad=bad, command="llc", explain=False)


def test_tables_are_made_once_for_each_change_to_what_they_are_made_from(node, repo, home):
    history = History(repo)
    for path, text in FAULTS.items():
        assert bisect(node, history, {path: text}).conclusion.commit == history.commits[-1]
    assert len((home / "ccache/runs").read_text().splitlines()) == 1 + len(FAULTS)


def test_a_table_that_comes_out_the_same_recompiles_nothing(node, repo):
    job = bisect(node, History(repo), {"llvm/lib/Included.td": "1\n"})
    _, second = (step for step in job.steps if step.cache_misses is not None)
    assert (second.cache_hits, second.cache_misses) == (0, 1)  # llc.cpp


def test_a_change_to_a_shared_library_of_tablegen_is_found(open_service, host, repo, home):
    with (home / "culprit.toml").open("a") as config:
        config.write('cmake_args = ["-DBUILD_SHARED_LIBS=ON"]\n')
    history = History(repo)
    job = bisect(InlineNode(open_service(), host), history, {"llvm/Offset.cpp": FAULTS["llvm/Offset.cpp"]})
    assert job.conclusion.commit == history.commits[-1]


def test_shared_libraries_are_stored_with_their_programs(open_service, host, repo, home):
    with (home / "culprit.toml").open("a") as config:
        config.write('cmake_args = ["-DBUILD_SHARED_LIBS=ON", "-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=/culprit/build/lib"]\n')
    history, node = History(repo), InlineNode(open_service(), host)
    files = {
        "llvm/lib/CMakeLists.txt": "add_executable(llc llc.cpp)\ntarget_link_libraries(llc LLVMTableGen)\n",
        "llvm/lib/llc.cpp": "int offset();\nint main() { return offset(); }\n",
    }
    history.commit("Start", TREE | files)
    history.commit("Change the library", {"llvm/Offset.cpp": FAULTS["llvm/Offset.cpp"]})
    for _ in range(2):
        job = node.bisect(good=history.commits[0], bad="main", command="llc", explain=False)
        assert job.conclusion.commit == history.commits[1]
        remove_tree(home / "unpacked")
    assert job.cost.builds == 0


def test_a_table_that_cannot_be_made_fails_the_build(node, repo):
    history = History(repo)
    for text in ("0", "broken", "1"):
        history.commit("Change the table", TREE | {"llvm/lib/Included.td": text})
    job = node.bisect(good=history.commits[0], bad="main", command="llc", explain=False)
    assert job.conclusion.commit is None
    assert "expected a number" in job.model_dump_json()
