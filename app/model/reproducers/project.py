"""A project that CMake or Make builds, with its tests."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

TIMEOUT_SECONDS = 3600
_BUILD = "culprit-build"
_COMPILERS = "CC=clang CXX=clang++"
_BUILD_FILES = ("CMakeLists.txt", "GNUmakefile", "Makefile", "makefile")
_CTEST = f"""if ctest --test-dir {_BUILD} -N 2>/dev/null | grep -q 'Test *#'; then
  ctest --test-dir {_BUILD} --output-on-failure
fi"""


def project_job(files: Mapping[str, bytes]) -> dict[str, Any] | None:
    """The build file nearest to the top decides. One that lies deeper than a top folder is a part's."""
    found = [path for path in map(PurePosixPath, files) if path.name in _BUILD_FILES and len(path.parts) <= 2]
    if not found:
        return None
    top = min(found, key=lambda path: (len(path.parts), _BUILD_FILES.index(path.name)))
    if rivals := [path for path in found if len(path.parts) == len(top.parts) and path.parent != top.parent]:
        raise ValueError(f"both {top} and {rivals[0]} could be the project; give the 'command' that builds it")
    has_fortran = any(re.search(r"(?i)\.f(?:9[05]|0[38])?$", name) for name in files)
    compilers = f"{_COMPILERS} FC=flang" if has_fortran else _COMPILERS
    folder, text = shlex.quote(str(top.parent)), files[str(top)].decode(errors="replace")
    if top.name == "CMakeLists.txt":
        named = re.search(r"(?im)^\s*project\s*\(\s*([\w.+-]+)", text)
        job = {"title": f"The CMake project {named[1] if named else ''}"[:100], "command": _cmake(folder, compilers)}
        return job | {"run": _CTEST, "timeout": TIMEOUT_SECONDS}
    job = {"command": _make(folder, compilers)}
    if tests := re.search(r"(?m)^(check|tests?) *:", text):
        job["run"] = f"{job['command']} {tests[1]}"
    return job | {"timeout": TIMEOUT_SECONDS}


def unseen_project_job() -> dict[str, Any]:
    """For one that is yet to be fetched."""
    command = f"if test -e CMakeLists.txt; then\n{_cmake('.', _COMPILERS)}\nelse\n{_make('.', _COMPILERS)}\nfi"
    return {"command": command, "run": _CTEST}


def _cmake(folder: str, compilers: str) -> str:
    """No build type is set, since that would change the project's flags."""
    options = "-G Ninja --no-warn-unused-cli -DCMAKE_CXX_SCAN_FOR_MODULES=OFF"
    return f"{compilers} cmake -S {folder} -B {_BUILD} {options} && cmake --build {_BUILD}"


def _make(folder: str, compilers: str) -> str:
    """Objects that came along must not stand in for the revision's own."""
    return f'make -B -C {folder} -j"$(nproc)" {compilers}'
