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
import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

JOB: dict[str, Any] = {}
HERE = Path(__file__).resolve().parent


class Step(NamedTuple):
    code: int
    output: str
    seconds: float


def run(names: list[str], tools: str, files: dict[str, Path]) -> dict[str, Step]:
    """The named steps in a fresh folder. `run` needs `command` to have succeeded."""
    steps, path = dict[str, Step](), {"PATH": f"{Path(tools).resolve()}:{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory() as folder:
        for name, source in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, Path(folder, name))
            if name in JOB["archives"]:
                subprocess.run(["cmake", "-E", "tar", "xf", source], cwd=Path(folder, name).parent, check=True)
        for name in (name for name in names if name in JOB["scripts"]):
            if name == "run" and steps["command"].code:
                continue
            argv, started = ["timeout", str(JOB["timeout"]), "bash", "-c", f"{JOB['scripts'][name]}\nexit"], time.time()
            done = subprocess.run(
                argv, cwd=folder, env=os.environ | path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
            )
            steps[name] = Step(done.returncode, done.stdout.decode(errors="replace"), time.time() - started)
    return steps


def holds(rule: dict[str, Any], steps: dict[str, Step]) -> bool:
    if (step := steps.get(rule.get("step") or JOB["last_step"])) is None:
        return False
    shown = {
        key: any(re.search(p, line) for p in rule.get(key, []) for line in step.output.split("\n"))
        for key in rule.keys() & {"output", "unless"}
    }
    return (
        (step.seconds >= JOB["timeout"]) == rule.get("timed_out", False)
        and step.code in rule.get("exit_codes", [step.code])
        and (step.code != 0 or not rule.get("failed"))
        and shown.get("output", True)
        and not shown.get("unless")
    )


def compare(step: Step) -> str:
    """For a job that exits 0 either way."""
    code = importlib.import_module("instructions").instructions(step.output) if JOB["as_code"] else None
    lines = [" ".join(line.split()) for line in code or step.output.split("\n")]
    if number := JOB.get("number"):
        found = re.search(number["pattern"], step.output, re.MULTILINE) if number["pattern"] else None
        if number["pattern"] and not found:
            return "other"
        value = float(found[1].replace(",", "")) if found else len(code) if code else step.seconds
        return "bad" if (value > number["threshold"]) == number["higher_is_bad"] else "good"
    if "quoted" in JOB:
        return "bad" if "\n".join(["", *JOB["quoted"], ""]) in "\n".join(["", *lines, ""]) else "good"
    for verdict, opposite in (("bad", "good"), ("good", "bad")):
        if {*JOB["lines"][verdict]} <= {*lines} and not {*JOB["lines"][opposite]} & {*lines}:
            return verdict
    return "other"


def behaviour(steps: dict[str, Step]) -> tuple[int, str]:
    """Without the compiler's warnings."""
    output = "".join(step.output for step in steps.values())
    return [*steps.values()][-1].code, re.split(r"(?m)^\d+ warnings? generated.*", output)[-1].strip()


def verdict_on(tools: str, files: dict[str, Path]) -> str:
    steps = run(["command", "run", "control"], tools, files)
    if ("control" in steps and steps.pop("control").code) or any(step.code == 127 for step in steps.values()):
        return "other"
    if any(holds(rule, steps) for rule in JOB["bad_when"]):
        return "bad"
    if "reference" in JOB["scripts"]:
        if any(holds(rule, steps) for rule in JOB["other_when"]) or JOB["last_step"] not in steps:
            return "other"
        return "good" if behaviour(steps) == behaviour(run(["reference"], tools, files)) else "bad"
    if not any(holds(rule, steps) for rule in JOB["good_when"]):
        return "other"
    return compare(steps[JOB["last_step"]]) if "as_code" in JOB else "good"


def main(arguments: list[str]) -> int:
    files = {name: HERE / name for name in JOB["files"]}
    if "BAD_BIN" not in os.environ:
        if len(arguments) != 1 or not Path(arguments[0]).is_dir():
            print(__doc__, file=sys.stderr)
            return 255  # git bisect stops at this
        print(verdict := verdict_on(arguments[0], files))
        return {"good": 0, "bad": 1, "other": 125}[verdict]
    files |= {name: Path(name).resolve() for name in files if Path(name).exists()}
    for candidate in map(Path, arguments):
        alike = (name for name in files if name.endswith(candidate.suffix))
        files[max(alike, key=lambda name: (HERE / name).stat().st_size)] = candidate.resolve()
    wanted = {"BAD_BIN": "bad", "GOOD_BIN": "good"}
    return any(verdict_on(os.environ[name], files) != wanted[name] for name in wanted if name in os.environ)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
