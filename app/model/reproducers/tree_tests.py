"""Tests of the project's own tree, as a job names them under `lit`."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

from app.model.gpu.equipment import vendor_of
from app.model.gpu.offload import TRIPLES
from app.model.reproducers.run_lines import lit_steps

# By the names that lit prints.
_SUITES = {"llvm": "llvm/test", "clang": "clang/test", "mlir": "mlir/test", "libomptarget": "offload/test"}
_OLD_OFFLOAD = "openmp/libomptarget/test"


def path_of_test(given: str) -> str:
    """Also from a line of lit's, such as `FAIL: LLVM :: CodeGen/X86/a.ll (3 of 9)`."""
    if named := re.fullmatch(r"(?:[A-Z]+: +)?(\w+) :: (?:\S+ :: )?(\S+)(?: \(\d+ of \d+\))?", given):
        given = f"{_SUITES.get(named[1].lower(), named[1])}/{named[2]}"
    path = PurePosixPath(given.replace("\\", "/"))
    if not suite_of(str(path)) or ".." in path.parts or not given.isprintable():
        folders = ", ".join(_SUITES.values())
        raise ValueError(f"{given[:100]!r} is not a test of {folders}; give its path from the top of the repository")
    return str(path)


def suite_of(path: str) -> str | None:
    return next((suite for suite in (*_SUITES.values(), _OLD_OFFLOAD) if path.startswith(f"{suite}/")), None)


def are_offload(tests: Sequence[str]) -> bool:
    return any(suite_of(path) in ("offload/test", _OLD_OFFLOAD) for path in tests)


def tree_tests_job(tests: Sequence[str]) -> dict[str, Any]:
    return {"run": None} | lit_steps([*tests], may_need_gpu=are_offload(tests))


def offload_calls(tests: Sequence[str], architecture: str) -> list[str]:
    """What the offload suite's substitutions come to."""
    triple = TRIPLES[vendor_of(architecture)]
    calls = ["FileCheck", "not", "clang++"]
    calls.append(f"clang -fopenmp -fopenmp-targets={triple} -Xopenmp-target={triple} -march={architecture} a.c")
    if any(path.lower().endswith(".f90") for path in tests):
        calls.append(f"flang -fopenmp --offload-arch={architecture} a.f90")
    return calls
