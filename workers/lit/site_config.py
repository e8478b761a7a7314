"""Runs in the sandbox as a suite's lit.site.cfg.py. It fills in the revision's own template, as CMake would have.

The template changes between versions, so a setting that is not known here is empty, or off.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

_TRIPLE = "x86_64-unknown-linux-gnu"
_GPU_TRIPLES = ("nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa", "amdgpu-amd-amdhsa")
_OTHER_TRIPLES = ("aarch64-unknown-linux-gnu", "powerpc64-ibm-linux-gnu", "powerpc64le-ibm-linux-gnu")
_HEADER = "import os\ndef path(p): return p"
_LLVM_CONFIG = """#!/bin/sh
for option; do
  case $option in --assertion-mode) echo {assertions};; --targets-built) echo {backends};; *) echo Release;; esac
done
"""


def tools_folder(build: Path, facts: dict[str, list[str]]) -> Path:
    """Every tool seems to be there. One that a test calls and the toolchain lacks is then noticed, and added."""
    if not (folder := build / "bin").exists():
        folder.mkdir(parents=True)
        for shim in Path(str(shutil.which("FileCheck"))).parent.iterdir():
            if shim.name != "llvm-config":
                (folder / shim.name).symlink_to(shim)
        assertions, backends = "ON" if facts["assertions"] else "OFF", " ".join(facts["backends"])
        (folder / "llvm-config").write_text(_LLVM_CONFIG.format(assertions=assertions, backends=backends))
        (folder / "llvm-config").chmod(0o755)
    return folder


def runtimes_folder(build: Path, triple: str) -> Path:
    """OpenMP's libraries, in each place where some version's tests expect them."""
    prefix = (Path(str(shutil.which("FileCheck"))).parent.parent / "lib").resolve()
    searched = [*map(Path, filter(None, os.environ.get("LIBRARY_PATH", "").split(":"))), prefix, prefix / triple]
    libraries = {path.name: path for place in reversed(searched) for path in place.glob("libomp*")}
    for folder in (build / "lib", build / "lib/DeviceRTL", build / "lib" / triple):
        folder.mkdir(parents=True, exist_ok=True)
        for name, library in libraries.items():
            if not (folder / name).is_symlink():
                (folder / name).symlink_to(library)
    return build / "lib"


def settings(top: Path, facts: dict[str, list[str]]) -> dict[str, object]:
    build = top / "build"
    tools, backends = tools_folder(build, facts), facts["backends"]
    values: dict[str, object] = {
        "LIT_SITE_CFG_IN_HEADER": _HEADER,
        "AUTO_GEN_COMMENT": "",
        "Python3_EXECUTABLE": sys.executable,
        "ENABLE_ASSERTIONS": facts["assertions"],
        "TARGETS_TO_BUILD": " ".join(backends),
        "LLVM_NATIVE_ARCH": "X86",
        "HOST_ARCH": "x86_64",
        "CLANG_ENABLE_STATIC_ANALYZER": "analyzer" in facts["features"],
    }
    for names, value in {
        "LLVM_HOST_TRIPLE LLVM_TARGET_TRIPLE TARGET_TRIPLE": _TRIPLE,
        "HOST_OS CMAKE_SYSTEM_NAME": "Linux",
        "SHLIBEXT LLVM_PLUGIN_EXT": ".so",
        "ENABLE_BACKTRACES LLVM_ENABLE_THREADS ENABLE_SHARED CLANG_DEFAULT_PIE_ON_LINUX": True,
        "CLANG_ENABLE_OPAQUE_POINTERS_INTERNAL": True,
        "LLVM_HAS_NVPTX_TARGET MLIR_ENABLE_CUDA_CONVERSIONS": "NVPTX" in backends,
        "LLVM_HAS_AMDGPU_TARGET MLIR_ENABLE_ROCM_CONVERSIONS": "AMDGPU" in backends,
        "LLVM_TOOLS_DIR CURRENT_TOOLS_DIR CLANG_TOOLS_DIR MLIR_TOOLS_DIR LLVM_TOOLS_BINARY_DIR": tools,
        "LLVM_BINARY_DIR CMAKE_BINARY_DIR CMAKE_CURRENT_BINARY_DIR CLANG_BINARY_DIR MLIR_BINARY_DIR": build,
        "LLVM_LIBS_DIR LLVM_LIBRARY_DIR SHLIBDIR CMAKE_LIBRARY_OUTPUT_DIRECTORY MLIR_LIB_DIR": build / "lib",
    }.items():
        values |= dict.fromkeys(names.split(), value)
    return values | {f"{project.upper()}_SOURCE_DIR": top / project for project in ("llvm", "clang", "mlir")}


def offload_settings(suite: Path, build: Path, architecture: str) -> dict[str, object]:
    suite_config = (suite / "lit.cfg").read_text()
    is_renamed = _GPU_TRIPLES[2] in suite_config
    triple = _GPU_TRIPLES[0 if architecture.startswith("sm_") else 2 if is_renamed else 1]
    known = [*_GPU_TRIPLES[::2], "spirv64-intel"] if is_renamed else [*_GPU_TRIPLES[:2]]
    known += [*_OTHER_TRIPLES, _TRIPLE, "x86_64-pc-linux-gnu", "s390x-ibm-linux-gnu"]
    libraries, cuda = runtimes_folder(build, triple), os.environ.get("CUDA_PATH", "")
    is_fortran = any(word.lower().endswith(".f90") for word in sys.argv)
    for_card = f"--offload-arch={architecture}" if is_fortran else f"-Xopenmp-target={triple} -march={architecture}"
    values: dict[str, object] = {
        "CMAKE_CURRENT_SOURCE_DIR": suite,
        "CURRENT_TARGET": triple,
        "LIBOMPTARGET_ALL_TARGETS": " ".join([*(f"{each}-LTO" for each in known), *known]),
        "OPENMP_TEST_COMPILER_FEATURES": ["clang", "flang"] if is_fortran else ["clang"],
        "OPENMP_TEST_OPENMP_FLAGS": "-fopenmp",
        "OPENMP_TEST_FLAGS": for_card,
    }
    for names, value in {
        "OPENMP_TEST_C_COMPILER": build / "bin/clang",
        "OPENMP_TEST_CXX_COMPILER": build / "bin/clang++",
        "OPENMP_TEST_Fortran_COMPILER": build / "bin/flang" if is_fortran else "",
        "OPENMP_FILECHECK_EXECUTABLE OFFLOAD_FILECHECK_EXECUTABLE": build / "bin/FileCheck",
        "OPENMP_NOT_EXECUTABLE OFFLOAD_NOT_EXECUTABLE": build / "bin/not",
        "OFFLOAD_DEVICE_INFO_EXECUTABLE": "llvm-offload-device-info",
        "CUDA_ROOT CUDA_TOOLKIT_ROOT_DIR": cuda,
        "LIBOMPTARGET_DEP_CUDA_ARCH LIBOMPTARGET_NVPTX_DETECTED_ARCH_LIST": architecture,
        "LIBOMPTARGET_AMDGPU_DETECTED_ARCH_LIST": architecture,
        "LIBOMPTARGET_LIBRARY_DIR LIBOMPTARGET_LLVM_LIBRARY_DIR LIBOMPTARGET_LLVM_LIBRARY_INTDIR": libraries,
        "LIBOMPTARGET_OPENMP_HEADER_FOLDER LIBOMPTARGET_OPENMP_HOST_RTL_FOLDER": libraries,
    }.items():
        values |= dict.fromkeys(names.split(), value)
    return values


def filled(template: str, values: dict[str, object]) -> str:
    def meaning(found: re.Match[str]) -> str:
        before = template[: found.start()].rpartition("\n")[2]
        is_quoted = before.count('"') % 2 or before.count("'") % 2
        return str(values.get(found[1], "" if is_quoted else False))

    return re.sub(r"@(\w+)@", meaning, template)


def main(lit_globals: dict[str, object]) -> None:
    suite = Path(__file__).resolve().parent
    top = next(folder for folder in suite.parents if (folder / "site.json").exists())
    facts = json.loads((top / "site.json").read_text())
    values = settings(top, facts)
    if (suite / "lit.cfg").exists():
        values |= offload_settings(suite, top / "build", facts["architecture"])
    os.environ.pop("CULPRIT_PROBE", None)
    vars(lit_globals["config"])["environment"].update(os.environ)
    os.environ["CULPRIT_PROBE"] = "1"  # what the suite's configuration calls is no use of a tool
    setattr(type(lit_globals["lit_config"]), "note", lambda *_: None)  # noqa: B010 - it lists each tool that it lacks
    (template,) = suite.glob("lit.site.cfg*.in")
    exec(compile(filled(template.read_text(), values), template, "exec"), lit_globals)


if "lit_config" in globals():
    main(globals())
