"""The smoke test: a job's own commands on trivial sources. Only what the compiler's calls do there is recorded."""

import os
import re
from pathlib import Path

from app.model.scripts import is_script

_MARK = "culprit smoke test"
_MAIN = "__attribute__((weak)) int main(void) { return 0; }\n"  # weak, since several files may be linked
_KERNEL = "static __attribute__((global)) void culprit_kernel(int *out) { *out = 1; }\n"
_USES_THE_LIBRARY = "__attribute__((weak)) int culprit_library(int n) { return std::vector<int>(n).at(1); }\n"
_TARGET_REGION = """#ifdef _OPENMP
__attribute__((weak)) int culprit_offload(void) {
  int flag = 0;
#pragma omp target map(tofrom : flag)
  flag = 1;
  return flag;
}
#endif
"""
_C = {".c", ".i", ".m", ".cl"}
_CXX = {".cpp", ".cc", ".cxx", ".c++", ".ii", ".mm", ".cppm"}
_GPU = {".cu", ".hip"}
_FORTRAN = {".f", ".for", ".f90", ".f95", ".f03", ".f08"}
_SOURCES = _C | _CXX | _GPU | _FORTRAN
_BUILD_FILES = (".cmake", ".mk", ".in", ".cfg", ".rsp")
_SYSTEM_HEADER = re.compile(rb"(?m)^\s*#\s*include\s*<([\w./]+)>")
_OWN_HEADERS = {b"omp.h", b"hip/hip_runtime.h", b"cuda_runtime.h"}

DRIVERS = ("clang", "clang++", "clang-cl", "flang", "flang-new")
# Stands in for each driver. A call that reads anything but trivial sources, or is CMake's own, proves nothing.
DRIVER_SHIM = f"""#!/bin/bash
trivial=1
[[ $PWD/ = */CMakeFiles/* ]] && trivial=
for word; do
  case ${{word,,}} in
    -|/dev/stdin|/dev/fd/*|*.ll|*.bc|*.s|{"|".join(f"*{suffix}" for suffix in sorted(_SOURCES))})
      [[ $last = -o ]] || grep -qs '{_MARK}' -- "$word" || trivial=;;
  esac
  last=$word
done
errors=$(mktemp)
"${{0##*/}}" "$@" 2> "$errors"
code=$?
[[ $code = 0 || ! $trivial || -e $TMPDIR/smoke ]] || {{ echo $code; cat "$errors"; }} > "$TMPDIR/smoke"
exit $code
"""
# Runs the job's command, which is its first argument, and then ends as the first of those calls that failed.
SCRIPT = """bash -c "$1" > /dev/null 2>&1
[[ -e $TMPDIR/smoke ]] || exit 0
tail -n +2 "$TMPDIR/smoke"
exit "$(head -n 1 "$TMPDIR/smoke")"
"""


def make_trivial(work: Path) -> bool:
    """Replace the sources in a job's folder, and empty its other inputs. False if it holds no source."""
    paths = (Path(folder, name) for folder, _, names in os.walk(work) for name in names)
    found = False
    for path in (
        path for path in paths if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK | os.W_OK)
    ):
        with path.open("rb") as file:
            start = file.read(1 << 20)
        if path.suffix.lower() in _SOURCES:
            path.write_text(_trivial(path.suffix.lower(), start))
            found = True
        elif not (is_script(path.name, start) or path.suffix in _BUILD_FILES):
            path.write_bytes(b"")
    return found


def _trivial(suffix: str, source: bytes) -> str:
    """With the language's standard headers only if the source has some: a bare-metal target has none."""
    if suffix in _FORTRAN:
        return f"! {_MARK}\n      use iso_c_binding\n      end\n"
    included = set(_SYSTEM_HEADER.findall(source))
    headers = sorted(header.decode() for header in included & _OWN_HEADERS)
    body = _KERNEL if suffix in _GPU else _TARGET_REGION if b"omp target" in source else ""
    if any(b"." not in header for header in included):
        headers.append("vector")
        body += _USES_THE_LIBRARY
    if any(header.endswith(b".h") for header in included - _OWN_HEADERS):
        headers.append("stdio.h")
    main = "" if suffix == ".cl" else _MAIN
    return f"/* {_MARK} */\n" + "".join(f"#include <{header}>\n" for header in headers) + body + main
