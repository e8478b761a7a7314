"""A file with RUN: lines. lit itself runs it, with the substitutions of LLVM's and clang's suites."""

import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Any

from app.model.builds.tools import BACKENDS
from app.model.gpu.offload import compiles
from app.model.shell import Command, commands_in

_LONGEST_TEST = 4 << 20
_RUN_LINE = re.compile(r"(?m)^[ \t]*(?://+|;+|#+|!|/?\*+|@|[cC] )?[ \t]*RUN:(.*?)(?:\*/)?\s*$")
_TRIPLE = "x86_64-unknown-linux-gnu"
# The longer of two that start alike comes first. {includes} is the folder of clang's own headers.
_SUBSTITUTIONS = {
    "%clang_analyze_cc1": "%clang_cc1 -analyze -setup-static-analyzer",
    "%clang_cc1": "clang -cc1 -internal-isystem {includes} -nostdsysteminc",
    "%clang_cpp": "clang --driver-mode=cpp",
    "%clang_cl": "clang --driver-mode=cl",
    "%clang_dxc": "clang --driver-mode=dxc",
    "%clangxx": "clang++",
    "%clang": "clang",
    "%flang_fc1": "flang -fc1",
    "%flang": "flang",
    "%llc_dwarf": "llc",
    "%lli": "lli",
    "%python": "python3",
    "%itanium_abi_triple": _TRIPLE,
    "%ms_abi_triple": "x86_64-pc-windows-msvc",
    "%target_triple": _TRIPLE,
}
# A toolchain that lacks one of these refuses the test's flags, and so is not judged.
_FEATURES = [
    *("asserts", "shell", "native", "system-linux", "x86_64-linux", "default_triple", "object-emission"),
    *("staticanalyzer", f"target={_TRIPLE}", *(f"{name.lower()}-registered-target" for name in BACKENDS)),
]
_CONFIG = f"""import os
import subprocess
import sys

import lit.formats

config.name = "test"
config.test_format = lit.formats.ShTest()
config.suffixes = [os.path.splitext(word)[1] for word in sys.argv if os.path.isfile(word)]
config.environment.update(os.environ)
config.available_features.update({_FEATURES})
resources = subprocess.run("CULPRIT_PROBE=1 clang -print-resource-dir", shell=True, capture_output=True, text=True)
for name, meaning in {_SUBSTITUTIONS}.items():
    config.substitutions.append((name, meaning.format(includes=resources.stdout.strip() + "/include")))
"""


def run_lines_job(files: Mapping[str, bytes]) -> dict[str, Any] | None:
    tests = {name: commands for name in sorted(files) if (commands := commands_of_test(name, files[name]))}
    if not tests:
        return None
    commands = [command for each in tests.values() for command in each]
    if any("%libomptarget" in command.text for command in commands):
        raise ValueError("the test needs the offload suite's substitutions; name its path in the tree under 'lit'")
    return lit_steps([*tests], may_need_gpu=any(call.links and call.vendors for call in compiles(commands)))


def lit_steps(tests: list[str], *, may_need_gpu: bool) -> dict[str, Any]:
    """A test compiles and runs in one go, and only the step `run` gets a GPU."""
    script = shlex.join(["lit", "-v", *(f"./{name}" if name.startswith("-") else name for name in tests)])
    return {"command": "true", "run": script} if may_need_gpu else {"command": script}


def commands_of_test(name: str, content: bytes) -> list[Command]:
    """Only a first guess at what lit will run."""
    if b"RUN:" not in content[:_LONGEST_TEST] or b"\0" in content[:1000]:
        return []
    lines = _RUN_LINE.findall(content[:_LONGEST_TEST].decode("utf-8-sig", errors="replace"))
    script = re.sub(r"%if [^%]*%\{|%\}|%else %\{", "", "\n".join(lines).replace("\\\n", " "))
    for word, meaning in _SUBSTITUTIONS.items():
        script = script.replace(word, meaning.format(includes="include"))
    script = script.replace("%s", shlex.quote(PurePosixPath(name).name))
    return [command for line in script.split("\n") for command in commands_in(line)]


def with_lit_config(files: Mapping[str, bytes]) -> dict[str, bytes]:
    has_own = any(PurePosixPath(name).name.startswith(("lit.cfg", "lit.site.cfg")) for name in files)
    return dict(files) if has_own else {**files, "lit.cfg.py": _CONFIG.encode()}
