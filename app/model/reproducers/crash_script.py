"""The script and the preprocessed source that a crashing clang writes."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any, Self

from app.model.patterns import per_line
from app.model.revisions import parse_revision

_LONGEST = 200_000
# The source already holds all that was included, and none of these paths is on another machine.
_OF_THAT_MACHINE = (
    r"-o|-I|-L|-F|-MF|-MT|-MQ|-include|-include-pch|-imacros|-isystem|-iquote|-idirafter|-isysroot|--sysroot"
    r"|-resource-dir|-dependency-file|-internal-(?:externc-)?isystem|-mlink-builtin-bitcode|-dumpdir"
    r"|-fopenmp-host-ir-file-path|-fcuda-include-gpubinary"
)
_NOISE = r"-[ILl].+|-MM?D|-MP|-v|-W[lp],.*|-f(?:no-)?(?:color-diagnostics|diagnostics-color.*)|-[\w-]+=(?:/|\w:\\).*"
_INPUT = r"(?i)[^-].*\.(?:c|cc|cp|cpp|cxx|c\+\+|cppm|i|ii|m|mm|cu|hip|cl|o|obj|a|so)"


@dataclass(frozen=True)
class CrashScript:
    driver: Sequence[str]
    """The arguments as the user gave them."""
    front_end: Sequence[str]
    """Those of the process that crashed. The last is the source."""
    banner: str

    @classmethod
    def read(cls, text: str) -> Self | None:
        text = text[:_LONGEST].replace("\r\n", "\n")
        driver = per_line(r"^ *# Driver args: (.*)").search(text)
        front_end = per_line(r'^ *"[^"]+" ("-cc1" .*")\s*$').search(text)
        banner = per_line(r"# Crash reproducer for (.*)").search(text)
        with suppress(ValueError):
            if driver and front_end:
                return cls(shlex.split(driver[1]), shlex.split(front_end[1]), banner[1] if banner else "")
        return None

    @property
    def source(self) -> str:
        return PureWindowsPath(self.front_end[-1]).name

    def commands(self, source: str) -> list[str]:
        """The likeliest first. The front end's flags change from release to release, and the driver's do not."""
        exact = shlex.join(["clang", *_portable(self.front_end[:-1]), source])
        if "-fopenmp-is-device" in self.front_end or "-fopenmp-is-target-device" in self.front_end:
            return [exact]
        flags = [word for word in _portable(self.driver) if not re.fullmatch(_INPUT, word)]
        triple = dict(pairwise(self.front_end)).get("-triple", "x86_64-linux")
        if "-fcuda-is-device" in self.front_end:  # the source holds the toolkit's headers
            gpu = dict(pairwise(self.front_end)).get("-target-cpu")
            flags = [word for word in flags if not re.match("--(?:offload|cuda-gpu)-arch", word)]
            flags += [f"--offload-arch={gpu}", "--cuda-device-only", "-nogpuinc", "-nogpulib", "-S"]
        elif "-aux-triple" in self.front_end and not any(word.startswith("-fopenmp") for word in flags):
            flags += ["--cuda-host-only", "-nogpuinc", "-nogpulib"]
        elif not re.match("x86_64.*linux", triple) and not any(re.match("--?target", word) for word in flags):
            flags.append(f"--target={triple}")
        if not {"-c", "-S", "-E", "-fsyntax-only"} & {*flags}:
            flags.append("-c")
        return [shlex.join(["clang", *flags, source]), exact]

    @property
    def revision(self) -> str | None:
        with suppress(ValueError):  # a vendor's, or a build that names no commit
            return parse_revision(self.banner).value
        return None


def crash_script_job(files: Mapping[str, bytes]) -> dict[str, Any] | None:
    for name in (name for name in files if name.lower().endswith(".sh")):
        if script := CrashScript.read(files[name][:_LONGEST].decode("utf-8-sig", errors="replace")):
            source = str(PurePosixPath(name).with_name(script.source))
            if source not in files:
                raise ValueError(f"{name} compiles {script.source}, which clang wrote beside it; add that file")
            first, *others = ({"command": command} for command in script.commands(source))
            job = {**first, "drafted": first, "alternatives": others, "symptom": {"kind": "crash"}}
            return job | {"title": f"clang crashes on {script.source}", "bad": script.revision}
    return None


def _portable(words: Sequence[str]) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if re.fullmatch(_OF_THAT_MACHINE, word):
            next(rest, None)
        elif not re.fullmatch(_NOISE, word):
            kept.append(word)
    return kept
