"""The time of a search for a compile failure in one of a project's 200 files, with the one-file job and without.

The history is made up. Each commit's clang is a script that calls the real one, so builds cost next to nothing.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from app.model.result import JobResult
from examples.history import History

FILES, FAILING_FILE = 200, 100
COMMITS, FAULTY = 256, 150
TREE = """cmake_minimum_required(VERSION 3.20)
project(LLVM NONE)
add_custom_target(clang COMMAND install -D ${CMAKE_SOURCE_DIR}/driver bin/clang
  COMMAND install -D ${CMAKE_SOURCE_DIR}/driver bin/clang++)
add_custom_target(clang-resource-headers)
"""
CRASH = f"""[[ $* = *part{FAILING_FILE}.c* && $* != *-E* ]] &&
  printf 'fatal error: error in backend: Cannot select\\nclang: error: it failed\\n' && exit 70
"""
WITHOUT = """from app.planner import planner
planner.GOALS = tuple(goal for goal in planner.GOALS if goal is not planner.make_one_file)
"""


def make_history(folder: Path) -> str:
    """Returns the faulty commit."""
    history = History(folder)
    for number in range(COMMITS + 1):
        driver = f'#!/bin/bash\n# {number}\n{CRASH * (number >= FAULTY)}exec /culprit/host/bin/clang "$@"\n'
        history.commit(f"Change {number}", {"llvm/CMakeLists.txt": TREE, "llvm/driver": driver, "clang/README": ""})
    return history.commits[FAULTY]


def make_project(folder: Path) -> None:
    folder.mkdir()
    loop = "double sum = 0; for (int i = 0; i < n; i++) sum += sqrt(x[i]); return sum;"
    for number in range(FILES):
        functions = (f"double f{number}_{each}(const double *x, int n) {{ {loop} }}\n" for each in range(5))
        (folder / f"part{number}.c").write_text("".join(["#include <math.h>\n", *functions]))
    (folder / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.20)\nproject(app C)\nadd_compile_options(-O2)\n"
        f"add_library(app OBJECT {' '.join(f'part{number}.c' for number in range(FILES))})\n"
    )


def search(folder: Path, home: str, preamble: str) -> tuple[JobResult, float]:
    (folder / home).mkdir()
    (folder / home / "culprit.toml").write_text('[projects.llvm]\nrelease_channel = ""\n')
    command = [sys.executable, "-c", f"{preamble}import runpy; runpy.run_module('culprit', run_name='__main__')"]
    command += ["run", str(folder / "app"), "--repo", str(folder / "llvm"), "--json", "--set", "explain=false"]
    command += ["--good", f"main~{COMMITS}", "--bad", "main"]
    started = time.monotonic()
    done = subprocess.run(
        command, env=os.environ | {"CULPRIT_HOME": str(folder / home)}, capture_output=True, check=True
    )
    return JobResult.model_validate_json(done.stdout), time.monotonic() - started


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        faulty = make_history(folder / "llvm")
        make_project(folder / "app")
        print("| One-file job | Seconds | Of those, in runs | Builds | Right |\n|---|--:|--:|--:|---|")
        for way, preamble in {"with": "", "without": WITHOUT}.items():
            job, seconds = search(folder, way, preamble)
            in_runs = sum(step.seconds for step in job.steps if step.kind in ("run", "isolate"))
            is_right = bool(job.conclusion and job.conclusion.commit == faulty)
            print(f"| {way} | {seconds:.0f} | {in_runs:.0f} | {job.cost.builds} | {is_right} |", flush=True)


if __name__ == "__main__":
    main()
