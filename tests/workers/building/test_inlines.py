"""The inline functions of precompiled headers are generated once, in a tree that is laid out as LLVM 23 is."""

import subprocess

from examples.history import History

CMAKE = """cmake_minimum_required(VERSION 3.20)
project(LLVM CXX)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
add_custom_target(intrinsics_gen)
foreach(library LLVMSupport LLVMCore LLVMCodeGen)
  add_library(${library} STATIC Empty.cpp)
  target_precompile_headers(${library} PRIVATE pch.h)
endforeach()
add_executable(llc llc.cpp)
target_precompile_headers(llc REUSE_FROM LLVMCodeGen)
target_link_libraries(llc LLVMCodeGen LLVMCore LLVMSupport)
"""
TREE = {"llvm/CMakeLists.txt": CMAKE, "llvm/Empty.cpp": "", "llvm/llc.cpp": "int main() { return status(); }\n"}
UNCALLED = "int never_linked(); inline int uncalled() { return never_linked(); }\n"


def test_a_change_to_an_inline_function_is_found_though_its_callers_hold_no_copy(node, repo, home):
    history = History(repo)
    for number, status in enumerate([0, 0, 1, 1]):
        header = f"{UNCALLED}inline int status() {{ return {status}; }}\ninline int number() {{ return {number}; }}\n"
        history.commit(f"Change {number}", TREE | {"llvm/pch.h": header})
    job = node.bisect(good=history.commits[0], bad="main", command="llc", explain=False)
    assert job.conclusion.commit == history.commits[2]
    (caller,) = home.glob("workspaces/*/build/CMakeFiles/llc.dir/llc.cpp.o")
    nm = node.host.prefix / "bin/llvm-nm"
    assert "U status()" in subprocess.run([nm, "-C", caller], capture_output=True, text=True, check=True).stdout
