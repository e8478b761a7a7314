#!/usr/bin/env python3
"""Judges a toolchain as a Culprit job did. It runs the job's commands with no sandbox.

For git bisect, it exits 0 for good, 1 for bad and 125 for neither:

    git bisect run sh -c 'ninja -C build clang || exit 125; /path/to/verdict.py build/bin'

With BAD_BIN set it is a reducer's test, and exits 0 while that toolchain fails and GOOD_BIN, if set, passes:

    BAD_BIN=/new/bin GOOD_BIN=/old/bin llvm-reduce --test=/path/to/verdict.py input.ll
    BAD_BIN=/new/bin GOOD_BIN=/old/bin cvise /path/to/verdict.py input.c
"""

import importlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

JOB: dict[str, Any] = {}
HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE / JOB["judge"]))

from app.criteria.output import condense  # noqa: E402
from app.criteria.steps import run_steps  # noqa: E402
from app.model.run import Run, Step  # noqa: E402

CRITERION = importlib.import_module("learned").CRITERION


def step(tools: str, folder: str, name: str, script: str) -> list[Step]:
    env = os.environ | JOB["environment"] | {"PATH": f"{Path(tools).resolve()}:{os.environ['PATH']}"}
    argv, started = ["timeout", "-s", "KILL", str(JOB["timeout"]), "bash", "-c", script], time.monotonic()
    done = subprocess.run(
        argv, cwd=folder, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    seconds, code = time.monotonic() - started, done.returncode if done.returncode >= 0 else 128 - done.returncode
    output = condense(done.stdout.decode(errors="replace"), JOB["patterns"])
    return [Step(name=name, exit_code=code, output=output, seconds=seconds, timed_out=seconds >= JOB["timeout"])]


def verdict_on(tools: str, files: dict[str, Path]) -> Any:
    @contextmanager
    def new_folder() -> Iterator[Callable[[str, str], list[Step]]]:
        with tempfile.TemporaryDirectory() as folder:
            for name, source in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(shutil.copy(source, Path(folder, name))).chmod(0o755)
                if name in JOB["archives"]:
                    subprocess.run(["cmake", "-E", "tar", "xf", source], cwd=Path(folder, name).parent, check=True)
            yield partial(step, tools, folder)

    return CRITERION.judge(Run(steps=run_steps(JOB["scripts"], new_folder)))


def main(arguments: list[str]) -> int:
    files = {name: HERE / name for name in JOB["files"]}
    if "BAD_BIN" not in os.environ:
        if len(arguments) != 1 or not Path(arguments[0]).is_dir():
            print(__doc__, file=sys.stderr)
            return 255  # git bisect stops at this
        verdict, reason = verdict_on(arguments[0], files)
        print(verdict)
        print(reason, file=sys.stderr)
        return {"good": 0, "bad": 1, "other": 125}[verdict]
    files |= {name: Path(name).resolve() for name in files if Path(name).exists()}
    for candidate in map(Path, arguments):
        alike = (name for name in files if name.endswith(candidate.suffix))
        files[max(alike, key=lambda name: (HERE / name).stat().st_size)] = candidate.resolve()
    wanted = {"BAD_BIN": "bad", "GOOD_BIN": "good"}
    return any(verdict_on(os.environ[name], files).verdict != wanted[name] for name in wanted if name in os.environ)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
