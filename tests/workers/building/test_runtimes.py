"""The LLVM recipe's handling of runtimes, on miniature trees with LLVM's layouts."""

import shlex

import pytest

from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec
from examples.history import History
from workers.building.recipes import LLVMRecipe, Places
from workers.building.tree import TreeOnDisk
from workers.context import TaskContext
from workers.run.process import Bounds

COMMAND = "clang -fopenmp --offload-arch=sm_80 a.c"
TODAY = ["offload", "openmp/device"]
# As in LLVM, the nested build does not notice a new compiler, and skips a device runtime without failing.
CMAKE = """cmake_minimum_required(VERSION 3.20)
project(Miniature NONE)
add_custom_target(clang COMMAND install -D ${CMAKE_SOURCE_DIR}/clang.sh bin/clang)
add_custom_target(install-runtimes COMMAND sh ${CMAKE_SOURCE_DIR}/runtimes.sh ${CMAKE_INSTALL_PREFIX})
"""
RUNTIMES = """mkdir -p runtimes/runtimes-bins $1/lib
test -e runtimes/runtimes-bins/device || bin/clang --make-runtime > runtimes/runtimes-bins/device
touch $1/lib/libomp.so $1/lib/libomptarget.so
grep -q skipped runtimes/runtimes-bins/device || cp runtimes/runtimes-bins/device $1/lib/libomptarget-nvptx-sm_80.bc
"""
CLANG = """#!/bin/sh
test $1 = --make-runtime && exec echo %s
grep -q sound $LIBRARY_PATH/libomptarget-nvptx-sm_80.bc || { echo "error: the device runtime is broken"; exit 1; }
"""


def test_each_commit_gets_a_runtime_from_its_own_clang(node, repo):
    history = History(repo)
    tree = {"llvm/CMakeLists.txt": CMAKE, "llvm/runtimes.sh": RUNTIMES, "openmp/libomptarget/CMakeLists.txt": ""}
    for number, runtime in enumerate(["sound", "skipped", "sound", "sound", "broken", "broken"]):
        history.commit(f"Change {number}", tree | {"llvm/clang.sh": CLANG % f"{runtime} {number}"})
    job = {"command": f"{COMMAND} -S -nogpulib", "build": {"runtimes": "openmp"}, "bad": "main"}
    assert node.bisect(good=history.commits[0], **job).conclusion.commit == history.commits[4]

    skipped = node.bisect(**job | {"good": history.commits[0], "bad": history.commits[1]}).conclusion
    assert skipped.kind == "not_reproduced"
    assert "did not make the device runtime for sm_80" in skipped.output


# LLVM's own rules: what each option makes, which targets exist in which tree, and what it refuses.
RULES = """cmake_minimum_required(VERSION 3.20)
project(Rules NONE)
set(TOP ${CMAKE_SOURCE_DIR}/..)
function(offer target)
  add_custom_target(${target} COMMAND mkdir -p made COMMAND cd made && touch ${target} ${ARGN})
endfunction()
function(add_if condition name)
  if(${condition})
    set(parts ${parts} ${name} PARENT_SCOPE)
  endif()
endfunction()
if(M68k IN_LIST LLVM_TARGETS_TO_BUILD)
  message(FATAL_ERROR "M68k is experimental")
endif()
offer(llc ${LLVM_TARGETS_TO_BUILD} ${LLVM_EXPERIMENTAL_TARGETS_TO_BUILD})
foreach(project ${LLVM_ENABLE_PROJECTS})
  set(parts)
  if(project STREQUAL clang)
    add_if(CLANG_ENABLE_STATIC_ANALYZER analyzer)
    offer(clang ${parts} ${LLVM_TARGETS_TO_BUILD})
    offer(clang-resource-headers)
  elseif(project STREQUAL mlir)
    add_if(MLIR_INCLUDE_TESTS test-passes)
    offer(mlir-opt ${parts})
  elseif(project STREQUAL clang-tools-extra)
    offer(clang-tidy)
  else()
    offer(${project})
  endif()
endforeach()
file(GLOB tools ${TOP}/*/tools/*)
foreach(tool ${tools})
  get_filename_component(name ${tool} NAME)
  string(REPLACE f18 module_files name ${name})
  if(NOT TARGET ${name})
    offer(${name})
  endif()
endforeach()
set(parts)
string(FIND "${RUNTIMES_CMAKE_ARGS}" -DCMAKE_CXX_COMPILER=/ by_another)
foreach(triple ${LLVM_RUNTIME_TARGETS} default)
  set(runtimes ${RUNTIMES_${triple}_LLVM_ENABLE_RUNTIMES})
  if(triple STREQUAL default)
    set(runtimes ${LLVM_ENABLE_RUNTIMES})
  endif()
  foreach(runtime ${runtimes})
    if(NOT EXISTS ${TOP}/${runtime})
      message(FATAL_ERROR "There is no runtime ${runtime}")
    elseif(NOT triple STREQUAL default)
      list(APPEND parts ${runtime}-for-${triple})
    elseif(by_another LESS 0)
      list(APPEND parts ${runtime})
    else()
      list(APPEND parts ${runtime}-by-the-node)
    endif()
  endforeach()
endforeach()
if(compiler-rt IN_LIST LLVM_ENABLE_RUNTIMES)
  add_if(COMPILER_RT_BUILD_PROFILE profile)
  add_if(COMPILER_RT_BUILD_SANITIZERS "${COMPILER_RT_SANITIZERS_TO_BUILD}")
endif()
if(parts)
  offer(install-runtimes ${parts})
endif()
if(flang-rt IN_LIST LLVM_ENABLE_RUNTIMES AND NOT TARGET module_files)
  offer(flang-rt-mod)
endif()
"""
OLD, FLANG = ["openmp/libomptarget"], ["flang-rt", "flang/tools/flang-driver"]


@pytest.mark.parametrize(
    ("command", "folders", "wanted", "unwanted"),
    [
        (COMMAND, OLD, "openmp", "lld"),
        (COMMAND, ["offload"], "openmp offload", "lld"),
        (COMMAND, TODAY, "openmp-by-the-node offload-by-the-node openmp-for-nvptx64-nvidia-cuda lld", "openmp"),
        ("clang -DMASK='1|2' -fopenmp --offload-arch=sm_80 a.c", ["offload"], "offload NVPTX", "AMDGPU"),
        ("clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu a.c", ["offload"], "offload", "lld"),
        ("clang -fsanitize=address a.c", TODAY, "asan compiler-rt-by-the-node", "profile"),
        ("clang -fsanitize=address -c a.c", [], "clang", "install-runtimes"),
        ("clang --coverage a.c", [], "profile", "asan"),
        ("clang++ -stdlib=libc++ -c a.cpp", TODAY, "libcxx libcxxabi libunwind", "lld"),
        (
            "clang++ -stdlib=libc++ -fsanitize=address a.cpp",
            TODAY,
            "libcxx-for-x86_64-unknown-linux-gnu",
            "libcxx-by-the-node",
        ),
        ("clang -flto a.c", [], "lld", "install-runtimes"),
        ("clang --analyze a.c", [], "analyzer", "lld"),
        ("clang-tidy a.c --", [], "clang-resource-headers", "clang"),
        ("mlir-opt -test-loop-fusion a.mlir", [], "test-passes", "clang"),
        ("mlir-opt -cse a.mlir", [], "mlir-opt", "test-passes"),
        ("mlir-cpu-runner a.mlir", ["mlir/tools/mlir-runner"], "mlir-runner", "mlir-opt"),
        ("flang -c a.f90", FLANG, "flang-rt-mod", "install-runtimes"),
        ("flang -c a.f90", [*FLANG, "flang/tools/f18"], "module_files", "flang-rt-mod"),
        ("llc -mtriple=amdgpu9.0a-amd-amdhsa a.ll", [], "AMDGPU", "X86"),
        ("llc -mtriple=m68k a.ll", [], "M68k", "X86"),
    ],
)
def test_a_tree_with_llvms_rules_builds_what_the_command_needs_and_no_more(
    tmp_path, host, command, folders, wanted, unwanted
):
    always = ["llvm", "compiler-rt", "libcxx", "libcxxabi", "libunwind", "clang/tools/clang-linker-wrapper"]
    recipe = recipe_for(tmp_path, command, [*always, *folders])
    (tmp_path / "openmp").mkdir(exist_ok=True)
    (tmp_path / "llvm/CMakeLists.txt").write_text(RULES)
    options = [f"-D{name}={value}" for name, value in recipe.definitions(INSIDE).items()]
    steps = (
        ["cmake", "-GNinja", "-Sllvm", "-Bout", *options],
        ["ninja", "-Cout", *recipe.targets(), *recipe.runtime_targets()],
    )
    assert succeeds(host, tmp_path, " && ".join(map(shlex.join, steps)))
    made = {path.name for path in (tmp_path / "out/made").iterdir()}
    assert ({*wanted.split()} - made, {*unwanted.split()} & made) == (set(), set())


def test_the_nodes_compiler_finds_the_commits_openmp_header(tmp_path, host):
    version = tmp_path / "tree/cmake/Modules/LLVMVersion.cmake"
    header = tmp_path / "lib/clang/24/include/only_here.h"
    for path, text in ((version, "if(NOT DEFINED LLVM_VERSION_MAJOR)\n  set(LLVM_VERSION_MAJOR 24)"), (header, "")):
        path.parent.mkdir(parents=True)
        path.write_text(text)
    flags = nested_options(tmp_path, COMMAND, TODAY)["CMAKE_CXX_FLAGS"].replace(INSIDE.build, ".")
    assert succeeds(host, tmp_path, f"""echo '#include "only_here.h"' | clang++ {flags} -fsyntax-only -xc++ -""")


def recipe_for(tmp_path, command, folders, **build):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "CMakeLists.txt").touch()
    return LLVMRecipe(infer_needs(JobSpec(command=command, build=build), {}), TreeOnDisk(tmp_path))


def nested_options(tmp_path, command, folders):
    arguments = recipe_for(tmp_path / "tree", command, folders).definitions(INSIDE)["RUNTIMES_CMAKE_ARGS"]
    return dict(argument.removeprefix("-D").split("=", 1) for argument in arguments.split(";"))


def succeeds(host, folder, script):
    sandbox, tools = host.sandbox(folder)
    sandbox.env["PATH"] = f"{tools}/bin:{sandbox.env['PATH']}"
    inside = sandbox.mount(folder, "src", writable=True)
    return not sandbox.run(["bash", "-c", script], inside, print, TaskContext(), Bounds(120)).code


INSIDE = Places("/culprit/src", "/culprit/build", "/culprit/host", None, "")
# As trees from 14 to 19 use these values, none may be empty.
DEVICE_RUNTIME = """cmake_minimum_required(VERSION 3.20)
project(device NONE)
if(${hsa-runtime64_FOUND} AND TRUE)
endif()
if(LIBOMPTARGET_BUILD_DEVICERTL_BCLIB)
  string(TOLOWER ${LIBOMPTARGET_NVPTX_COMPUTE_CAPABILITIES} lower)
  list(GET LIBOMPTARGET_DEVICE_ARCHITECTURES 0 first)
  file(TOUCH ${CMAKE_BINARY_DIR}/made)
endif()
"""


@pytest.mark.parametrize("target", ["--offload-arch=gfx90a", "-fopenmp-targets=x86_64-pc-linux-gnu"])
def test_the_device_runtime_is_never_given_an_empty_list(tmp_path, host, target):
    options = nested_options(tmp_path, f"clang -fopenmp {target} a.c", ["openmp/libomptarget"])
    (tmp_path / "CMakeLists.txt").write_text(DEVICE_RUNTIME)
    assert succeeds(host, tmp_path, shlex.join(["cmake", "-GNinja", *(f"-D{n}={v}" for n, v in options.items()), "."]))
    assert (tmp_path / "made").exists() == ("gfx" in target)


def test_old_sanitizers_see_the_pinned_systems_headers_and_not_the_nodes(tmp_path, host):
    options = nested_options(tmp_path, "clang -fsanitize=address a.c", [])
    (tmp_path / "a.cpp").write_text(
        "#include <crypt.h>\n#include <string>\nstatic_assert(__GLIBC_MINOR__ == 28);\nint main() {}"
    )
    like_a_commits = "clang++ --no-default-config --target=x86_64-unknown-linux-gnu -fuse-ld=lld a.cpp"
    assert succeeds(
        host, tmp_path, f"{like_a_commits} --sysroot={options['CMAKE_SYSROOT']} {options['CMAKE_CXX_FLAGS']}"
    )


def test_old_flang_compiles_with_the_nodes_clang(tmp_path, host):
    flags = recipe_for(tmp_path / "tree", "flang -c a.f90", []).definitions(INSIDE)["CMAKE_CXX_FLAGS"]
    (tmp_path / "a.cpp").write_text("template <class T> int f() { return T::template g(1); }")
    assert succeeds(host, tmp_path, f"! clang++ -w -c a.cpp && clang++ {flags} -c a.cpp")


def test_flangs_runtime_is_taken_under_each_of_its_names(tmp_path):
    names = ["bin/flang", "lib/libFortranRuntime.a", "lib/libflang_rt.runtime.a", "lib/libFortranSemantics.a"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    top, files = recipe_for(tmp_path / "tree", "flang a.f90", []).toolchain(tmp_path)
    assert {str(path.relative_to(top)) for path in files} == {*names[:3], "bin/flang-new"}


# As LLVM starts the runtimes' build, and hands it the compilers' launcher.
NESTING = """cmake_minimum_required(VERSION 3.20)
project(LLVM C)
include(ExternalProject)
add_custom_target(clang COMMAND install -D ${CMAKE_SOURCE_DIR}/clang.sh bin/clang)
ExternalProject_Add(install-runtimes SOURCE_DIR ${CMAKE_SOURCE_DIR}/../openmp EXCLUDE_FROM_ALL ON CMAKE_ARGS
  -DCMAKE_C_COMPILER_LAUNCHER=${CMAKE_C_COMPILER_LAUNCHER} -DCMAKE_INSTALL_PREFIX=${CMAKE_INSTALL_PREFIX})
"""
NESTED = {
    "llvm/CMakeLists.txt": NESTING,
    "llvm/clang.sh": "#!/bin/sh\ngrep -q sound $LIBRARY_PATH/libomp.so || { echo 'error: a broken runtime'; exit 1; }",
    "openmp/CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)\nproject(omp C)\ninclude_directories(include)\n"
    "add_library(omp SHARED omp.c)\ninstall(TARGETS omp DESTINATION lib)\n",
    "openmp/omp.c": '#include "state.h"\nconst char *state = STATE;\n',
    "openmp/include/state.h": '#define STATE "sound"\n',
}


def test_a_nested_build_uses_ccache_and_sees_a_header_that_hides_another(node, repo):
    history = History(repo)
    for files in (NESTED, {"README": ""}, {"openmp/state.h": '#define STATE "broken"\n'}):
        history.commit("Change", files)
    job = node.bisect(
        good=history.commits[0], bad=history.commits[1], command="clang; false", build={"runtimes": "openmp"}
    )
    assert [step.cache_hits > 0 for step in job.steps if step.kind == "build"] == [False, True]
    job = node.bisect(good=history.commits[0], bad="main", command="clang", build={"runtimes": "openmp"})
    assert job.conclusion.commit == history.commits[2]
