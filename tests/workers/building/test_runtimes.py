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
PLACES = Places("/src", "/build", "/host", None, "/hooks")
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


@pytest.mark.parametrize(
    ("folders", "runtimes", "targets", "projects"),
    [
        (["openmp/libomptarget"], "openmp", "", "clang"),
        (["offload"], "openmp;offload", "", "clang"),
        (TODAY, "openmp;offload", "default;nvptx64-nvidia-cuda", "clang;lld"),
    ],
)
def test_the_tree_decides_the_layout(tmp_path, folders, runtimes, targets, projects):
    recipe = recipe_for(tmp_path, COMMAND, [*folders, "clang/tools/clang-linker-wrapper"])
    definitions = recipe.definitions(PLACES)
    found = [definitions[f"LLVM_{name}"] for name in ("ENABLE_RUNTIMES", "RUNTIME_TARGETS", "ENABLE_PROJECTS")]
    assert found == [runtimes, targets, projects]
    assert {"clang", "clang-linker-wrapper"} == set(recipe.targets()) - {"lld"}


@pytest.mark.parametrize(
    ("command", "folders", "build", "by_the_node"),
    [
        (COMMAND, TODAY, {}, True),
        ("clang -fsanitize=address a.c", TODAY, {}, True),
        (COMMAND, TODAY, {"optimize": True}, False),
        (COMMAND, ["offload"], {}, False),
        ("flang -fopenmp a.f90", [*TODAY, "flang-rt"], {}, False),
        ("clang++ -stdlib=libc++ a.cpp", TODAY, {}, False),
    ],
)
def test_a_slow_clang_is_spared_the_hosts_runtimes(tmp_path, command, folders, build, by_the_node):
    definitions = recipe_for(tmp_path, command, folders, **build).definitions(PLACES)
    assert ("-DCMAKE_CXX_COMPILER=/host/bin/clang++" in definitions["RUNTIMES_CMAKE_ARGS"]) == by_the_node


def test_the_nodes_compiler_is_shown_the_commits_openmp_headers(tmp_path):
    (tmp_path / "cmake/Modules").mkdir(parents=True)
    (tmp_path / "cmake/Modules/LLVMVersion.cmake").write_text(
        "if(NOT DEFINED LLVM_VERSION_MAJOR)\n  set(LLVM_VERSION_MAJOR 24)"
    )
    assert "-DCMAKE_CXX_FLAGS=-iquote /build/lib/clang/24/include" in configured(tmp_path, COMMAND, TODAY)


def test_libcxx_is_always_built_by_its_own_clang(tmp_path):
    definitions = recipe_for(tmp_path, "clang++ -stdlib=libc++ -fsanitize=address a.cpp", TODAY).definitions(PLACES)
    assert definitions["LLVM_ENABLE_RUNTIMES"] == "compiler-rt"
    assert definitions["LLVM_RUNTIME_TARGETS"] == "default;x86_64-unknown-linux-gnu"
    assert definitions["RUNTIMES_x86_64-unknown-linux-gnu_LLVM_ENABLE_RUNTIMES"] == "libcxx;libcxxabi;libunwind"


def recipe_for(tmp_path, command, folders, **build):
    for folder in folders:
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "CMakeLists.txt").touch()
    return LLVMRecipe(infer_needs(JobSpec(command=command, build=build), {}), TreeOnDisk(tmp_path))


def configured(tmp_path, command, folders):
    """The definitions and targets as one text."""
    recipe = recipe_for(tmp_path, command, folders)
    definitions = recipe.definitions(PLACES)
    return " ".join(
        ["", *(f"{n}={v}" for n, v in definitions.items()), *recipe.targets(), *recipe.runtime_targets(), ""]
    )


@pytest.mark.parametrize(
    ("command", "folders", "wanted", "unwanted"),
    [
        ("clang -fsanitize=address a.c", [], "COMPILER_RT_SANITIZERS_TO_BUILD=asan", "COMPILER_RT_BUILD_PROFILE=ON"),
        ("clang -fsanitize=address -c a.c", [], "clang", "install-runtimes"),
        ("clang --coverage a.c", [], "COMPILER_RT_BUILD_PROFILE=ON", "COMPILER_RT_BUILD_SANITIZERS=ON"),
        ("clang++ -stdlib=libc++ -c a.cpp", [], "LLVM_ENABLE_RUNTIMES=libcxx;libcxxabi;libunwind", "lld"),
        ("clang -flto a.c", [], "lld", "install-runtimes"),
        ("clang --analyze a.c", [], "CLANG_ENABLE_STATIC_ANALYZER=ON", "lld"),
        ("clang-tidy a.c --", [], "clang-resource-headers", "CLANG_ENABLE_STATIC_ANALYZER=ON"),
        ("mlir-opt -test-loop-fusion a.mlir", [], "MLIR_INCLUDE_TESTS=ON", "clang"),
        ("mlir-opt -cse a.mlir", [], "mlir-opt", "MLIR_INCLUDE_TESTS=ON"),
        ("mlir-cpu-runner a.mlir", ["mlir/tools/mlir-runner"], "mlir-runner", "mlir-cpu-runner"),
        ("flang -c a.f90", ["flang-rt"], "flang-rt-mod", "module_files"),
        ("flang -c a.f90", ["flang-rt", "flang/tools/f18"], "module_files", "flang-rt-mod"),
        ("clang -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu a.c", [], "LLVM_ENABLE_RUNTIMES=openmp;offload", "lld"),
        ("clang -fopenmp --offload-arch=gfx11-generic -S a.c", [], "lld", "LLVM_TARGETS_TO_BUILD=X86"),
        ("llc -mtriple=amdgpu9.0a-amd-amdhsa a.ll", [], "LLVM_TARGETS_TO_BUILD=AMDGPU", "clang"),
        ("llc -mtriple=m68k a.ll", [], "LLVM_EXPERIMENTAL_TARGETS_TO_BUILD=M68k", "LLVM_TARGETS_TO_BUILD=M68k"),
    ],
)
def test_only_what_the_command_needs_is_built(tmp_path, command, folders, wanted, unwanted):
    text = configured(tmp_path, command, folders)
    assert (f" {wanted} " in text, f" {unwanted} " in text) == (True, False)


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
