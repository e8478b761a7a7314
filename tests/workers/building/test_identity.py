"""A configuration's identity follows what its build is told to do. Each case is an edited copy of Culprit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import workers

ASKING = """
from app.model.builds.needs import infer_needs
from app.model.builds.recipe import Recipe
from app.model.spec import JobSpec
from workers.building.identity import build_tools, instructions_for
for command in ("opt a.ll", "flang a.f90", "clang -fopenmp --offload-arch=sm_80 a.c"):
    needs = infer_needs(JobSpec(command=command), {})
    print(Recipe(name="llvm", needs=needs, build_tools=build_tools(), instructions=instructions_for("llvm", needs)).key)
"""


def keys(folder):
    env = os.environ | {"PYTHONPATH": f"{folder}:{Path(workers.__file__).parents[1]}"}
    return subprocess.run(
        [sys.executable, "-c", ASKING], cwd=folder, env=env, check=True, capture_output=True
    ).stdout.split()


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("building/recipes.py", "_LLVM_OFF", "_UNWANTED", []),
        ("building/recipes.py", "# Libraries", "# Some libraries", []),
        ("building/pch/headers.cmake", "# With a timestamp", "# With a time", []),
        ("packages/host.pins", "ca-certificates==", "ca-certificates==1", []),
        ("building/recipes.py", '"FLANG_BUILD_NEW_DRIVER": "ON"', '"FLANG_BUILD_NEW_DRIVER": "OFF"', [1]),
        ("building/runtimes.py", '{"LLVM_ENABLE_RUNTIMES": "openmp"}', '{"LLVM_ENABLE_RUNTIMES": "libc"}', [2]),
        ("building/recipes.py", '"-O0"', '"-O1"', [0, 1, 2]),
        ("building/pch/tablegen.cmake", "PRIVATE -O1", "PRIVATE -O2", [0, 1, 2]),
        ("packages/host.pins", "lld==19", "lld==20", [0, 1, 2]),
    ],
)
def test_an_edit_changes_only_the_configurations_that_are_told_something_else(tmp_path, file, old, new, changed):
    before = keys(tmp_path)
    path = shutil.copytree(Path(workers.__file__).parent, tmp_path / "workers") / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert [place for place, key in enumerate(keys(tmp_path)) if key != before[place]] == changed
