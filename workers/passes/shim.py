"""Stands in for a compiler inside the sandbox, and gives each of its processes a limit on passes.

It reads plan.json in the folder $CULPRIT_PASSES, and writes a note there for each process that ran a pass.
Only the standard library is at hand.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

_DRIVERS = ("clang", "flang")
_ACTIONS = ("-emit-obj", "-S", "-emit-llvm", "-emit-llvm-bc")
_PASS = re.compile(rb"BISECT: (NOT )?running pass \((\d+)\) (.*?) on ((?:function|module|loop|SCC|region)\b.*|\S.*)")
_LOOP_PASS = re.compile(r"(?i)loop|licm|indvar|unswitch|induction")
_DUMP = re.compile(rb"[;#]? ?\*\*\* IR Dump (Before|After) ")
_TEMPORARY = re.compile(r"-[0-9a-f]{6,8}\b|/tmp/\S*")


class Process:
    """One program that the command, or its driver, starts."""

    def __init__(self, argv: list[str], folder: Path) -> None:
        self.argv, self.folder, self.tool = argv, folder, Path(argv[0]).name
        self.plan = json.loads((folder / "plan.json").read_bytes())
        self.key = hashlib.sha256(_TEMPORARY.sub("", shlex.join(argv)).encode(errors="replace")).hexdigest()[:16]
        self.compiles = argv[1:2] in (["-cc1"], ["-fc1"])

    def flags(self, *options: str) -> list[str]:
        """LLVM's own options, as this program takes them. None, if it runs no passes."""
        if self.compiles:
            return [word for option in options for word in ("-mllvm", option)]
        if self.tool in ("opt", "llc"):
            return [*options]
        if self.tool == "clang-linker-wrapper":
            return [f"--offload-opt={option}" for option in options]
        if self.tool == "lld" and self.argv[1:3] != ["-flavor", "gnu"]:
            return []
        if self.tool in ("lld", "ld.lld") or any(word.startswith("-plugin-opt") for word in self.argv):
            return [f"-plugin-opt={option}" for option in (*options, "jobs=1")]
        return []

    def run(self) -> int:
        limits, dump = self.plan["limits"], self.plan["dump"]
        options = [f"-opt-bisect-limit={-1 if limits is None else limits.get(self.key, 0)}"]
        if dumps := bool(dump and dump["key"] == self.key):
            options += ["-print-before-all", "-print-after-all", "-print-module-scope"]
            if dump["function"]:
                options.append(f"-filter-print-funcs={dump['function']}")
        # The linker wrapper hands on to the host's linker whatever comes late.
        place = 1 if self.tool == "clang-linker-wrapper" else len(self.argv)
        argv = [*self.argv[:place], *self.flags(*options), *self.argv[place:]]
        if output := self._value("-o"):  # the driver has removed its temporary folders
            Path(output).parent.mkdir(parents=True, exist_ok=True)
        with subprocess.Popen(argv, stderr=subprocess.PIPE, close_fds=False) as process:
            assert process.stderr
            if dumps:
                self._keep_dumps(process.stderr, dump["number"])
            else:
                sys.stderr.buffer.writelines(self._without_counts(process.stderr))
        if process.returncode and self.plan["keeps_ir"] and self.argv[1:2] == ["-cc1"]:
            self._keep_ir()
        return 128 - process.returncode if process.returncode < 0 else process.returncode

    def _without_counts(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """The note is always up to date, since a process that hangs is killed."""
        note: dict[str, Any] = {}
        functions, function = set[str](), ""
        with (self.folder / f"{self.key}.note").open("wb", buffering=0) as file:
            for line in lines:
                if not (counted := _PASS.match(line)):
                    yield line
                    sys.stderr.buffer.flush()
                elif not counted[1]:
                    name, target = (part.decode(errors="replace") for part in counted.group(3, 4))
                    named = _function_in(target)
                    # Before LLVM 19 a loop is known only by its header. Passes on its function come just before.
                    if named is None or not _LOOP_PASS.search(name) or named in functions or " in " in target:
                        function = function if named is None else named
                        functions.add(function)
                    note = note or self._description() | {"started": time.monotonic_ns()}
                    note |= {"number": int(counted[2]), "pass_name": name[:200], "function": function[:2000]}
                    os.pwrite(file.fileno(), json.dumps(note).encode() + b"\n", 0)

    def _description(self) -> dict[str, Any]:
        offloads = any(re.match("-f(cuda|openmp)-is-(target-)?device", word) for word in self.argv)
        is_device = offloads or self.tool == "clang-linker-wrapper" or "elf64_amdgpu" in self.argv
        is_host = "-aux-triple" in self.argv or any(re.match("-+(fopenmp|offload)-targets", w) for w in self.argv)
        inputs = (word for word in self.argv[1:] if word.endswith((".ll", ".bc", ".mir")) and word != self._value("-o"))
        source = self._value("-main-file-name") or (self.argv[-1] if self.compiles else next(inputs, ""))
        return {
            "key": self.key,
            "tool": self.tool,
            "file": source[:200],
            "triple": self._value("-triple")[:200],
            "side": "device" if is_device else "host" if is_host else "",
            "links": not self.compiles and self.tool not in ("opt", "llc"),
        }

    def _keep_dumps(self, lines: Iterable[bytes], number: int) -> None:
        """The old pass manager prints the IR before it counts a pass, and the new one afterwards."""
        dumps: dict[bytes, list[bytes]] = {}
        current: list[bytes] = []
        reached = False
        for line in lines:
            counted, header = _PASS.match(line), _DUMP.match(line)
            if reached and (counted or (header and b"After" in dumps)):
                break
            if counted:
                reached, current = int(counted[2]) == number, []
            elif header:
                current = [line]
                dumps |= {header[1]: current} if reached or header[1] == b"Before" else {}
            else:
                current.append(line)
        for moment, dump in dumps.items() if reached else ():
            (self.folder / f"{moment.decode().lower()}.ir").write_bytes(b"".join(dump))

    def _keep_ir(self) -> None:
        """What the front end gave the optimiser, and what that gave the back end."""
        argv = ["-emit-llvm" if word in _ACTIONS else word for word in self.argv]
        for name, flags in {"unoptimised": ["-disable-llvm-passes"], "optimised": []}.items():
            output = ["-o", str(self.folder / f"{name}.ir")]
            subprocess.run([*argv, *flags, *output], stderr=subprocess.DEVNULL, check=False)
        (self.folder / "arguments").write_text(shlex.join(self.argv), errors="replace")

    def _value(self, flag: str) -> str:
        return self.argv[self.argv.index(flag) + 1] if flag in self.argv[:-1] else ""


def _function_in(target: str) -> str | None:
    """Empty for a whole module, and None for a loop that does not name its function."""
    if found := re.search(r"in function (.*)|^(?:function |SCC )?\((.*?)[,)]", target):
        return found[1] or found[2]
    return (
        None if re.match(r"(?i)(loop|region|basic block)( |$)|<", target) else "" if "module" in target[:7] else target
    )


def _steps_of(driver: list[str]) -> list[list[str]]:
    """The programs that the driver would start. None, if it has an error to report."""
    listed = subprocess.run([*driver, "-###"], capture_output=True, stdin=subprocess.DEVNULL, check=False)
    lines = os.fsdecode(listed.stderr).splitlines()
    if listed.returncode or any(re.match(r"\S+: error: ", line) for line in lines):
        return []
    return [[word.replace("\\$", "$") for word in shlex.split(line)] for line in lines if line.startswith(' "')]


def main(argv: list[str]) -> int:
    folder = Path(os.environ["CULPRIT_PASSES"])
    steps = _steps_of(argv) if argv[0].startswith(_DRIVERS) and "-cc1" not in argv and "-fc1" not in argv else []
    for step in steps or [argv]:
        if code := Process(step, folder).run():
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
