"""Runs CMake and Ninja for one workspace, in the sandbox."""

import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from app.config import Builds
from app.errors import MachineError
from workers import allotment
from workers.building.recipes import ENVIRONMENT, PCH_FOLDER, Places
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.packages.host import Host, require_room, write_scripts
from workers.run.process import Bounds, oom_kills
from workers.run.sandbox import SYSTEM_PATH, Sandbox

BUILD_MOUNT = "build"  # a toolchain runs where it was built, so the paths inside it hold
BEFORE = "CMakeFiles/culprit-before"
COMPILE_RULE = "C(?:XX)?_COMPILER__"
HOOKS = Path(__file__).with_name("hooks")
_COMMAND_SECONDS = 24 * 3600
_KEPT_OUTPUT = 6000
_MACHINE_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|Cannot allocate memory|LLVM ERROR: out of memory"
    r"|Input/output error|Read-only file system|Stale file handle|Too many open files|Resource temporarily unavailable"
    r"|execute command: Killed|Killed signal terminated|FAILED: \[code=137\]"
)
TUNING = {
    "CCACHE_COMPILERCHECK": "content",
    "CCACHE_SLOPPINESS": "pch_defines,time_macros,include_file_mtime,include_file_ctime",
    "CCACHE_NODIRECT": "1",  # it would miss a new header that hides an old one. The hooks know better.
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",  # huge pages spare a compiler most of its page faults
}
_STEP_RULE = re.compile(rf"^(rule (?!{COMPILE_RULE})\S+\n(?:  .*\n)*?  command = )", re.MULTILINE)


@dataclass
class Commands:
    workspace: Path
    host: Host
    options: Builds
    namespace: str | None
    """Only ccache's entries of the same one are used. With None, no entry is."""
    context: TaskContext
    cpu_seconds: float = 0
    output: str = ""
    """What tells most of the last command."""

    def __post_init__(self) -> None:
        remove_tree(self.workspace / "tmp")

    @cached_property
    def places(self) -> Places:
        return self._sandbox()[1]

    @property
    def notes(self) -> Path:
        """Where the hooks leave their traces and records."""
        return self.workspace / "tmp/notes"

    @cached_property
    def can_watch(self) -> bool:
        """Some sites forbid ptrace."""
        return self._ask(["strace", "-o/dev/null", "echo", "-n", "yes"]) == "yes"

    def cmake(self, arguments: Sequence[str]) -> bool:
        watch = ["/bin/sh", f"{self.places.hooks}/watch.sh", f"{self._notes_inside}/configuration"]
        if not self._run([*watch, "cmake", *arguments], {"CCACHE_DISABLE": "1"}):
            return False
        rules = self.workspace / "build/CMakeFiles/rules.ninja"
        step = f"/bin/bash '{self.places.hooks}/step.sh' $out; exit # "
        text = _STEP_RULE.sub(lambda rule: rule[1] + step, rules.read_text())
        rules.write_text(text.replace("restat = $RESTAT", "restat = 1"))
        return True

    def ninja(self, targets: Sequence[str], *, with_notes: bool = True) -> bool:
        jobs = str(allotment.compilers(self.options.jobs))
        env = {"CMAKE_BUILD_PARALLEL_LEVEL": jobs}  # for nested builds
        for name in ("records", "steps") if with_notes else ():
            (self.notes / name).mkdir(parents=True, exist_ok=True)
            env[f"CULPRIT_{name.upper()}"] = f"{self._notes_inside}/{name}"
        return self._run(["ninja", f"-j{jobs}", *targets], env)

    def ask_ninja(self, *tool: str) -> str:
        return self._ask(["ninja", "-t", *tool])

    def cache_counts(self) -> tuple[int, int]:
        log = self.workspace / "tmp/ccache.log"
        counts = Counter(log.read_text().splitlines() if log.exists() else [])
        hits = counts["direct_cache_hit"] + counts["preprocessed_cache_hit"]
        return max(hits - counts["recache"], 0), counts["cache_miss"] + counts["recache"]

    @cached_property
    def _notes_inside(self) -> str:
        return f"{self._sandbox()[0].env['TMPDIR']}/notes"

    def _sandbox(self) -> tuple[Sandbox, Places]:
        """The same paths in every workspace on every node, which ccache and precompiled headers need."""
        ccache = self.host.home / "ccache"
        for needed in (self.workspace / "build", ccache):
            needed.mkdir(exist_ok=True)
        sandbox, host = self.host.sandbox(self.workspace)
        source = sandbox.mount(self.workspace / "src", "src", writable=True)
        build = sandbox.mount(self.workspace / "build", BUILD_MOUNT, writable=True)
        places = Places(source, build, host, sandbox.mount(PCH_FOLDER, "pch"), sandbox.mount(HOOKS, "hooks"))
        # One word, since LLVM hands it to its nested builds unquoted.
        launcher = f"{sandbox.env['TMPDIR']}/launcher"
        script = f'#!/bin/sh\nexec /bin/sh {shlex.quote(places.hooks)}/run.sh compiles "$@"\n'
        write_scripts(self.workspace / "tmp", {"launcher": script})
        sandbox.env |= ENVIRONMENT | TUNING
        sandbox.env |= {
            "PATH": ":".join([f"{host}/bin", *SYSTEM_PATH]),
            "CMAKE_C_COMPILER_LAUNCHER": launcher,
            "CMAKE_CXX_COMPILER_LAUNCHER": launcher,
            "CULPRIT_SOURCE": source,
            "CULPRIT_BUILD": build,
            "CULPRIT_BEFORE": f"{build}/{BEFORE}",
            "CCACHE_DIR": sandbox.mount(ccache, "ccache", writable=True),
            "CCACHE_MAXSIZE": f"{self.options.ccache_gb}G",
            "CCACHE_STATSLOG": f"{sandbox.env['TMPDIR']}/ccache.log",
        }
        if self.namespace is None:
            sandbox.env |= {"CCACHE_DIR": f"{sandbox.env['TMPDIR']}/ccache", "CCACHE_READONLY": "1"}
            return sandbox, places
        sandbox.env["CCACHE_NAMESPACE"] = self.namespace
        if shared := self.options.shared_ccache:  # a folder, because the sandbox has no network
            shared.mkdir(parents=True, exist_ok=True)
            inside = sandbox.mount(shared, "shared-ccache", writable=True)
            sandbox.env["CCACHE_REMOTE_STORAGE"] = f"file:{quote(inside)}|update-mtime=true"
        return sandbox, places

    def _ask(self, argv: Sequence[str]) -> str:
        chunks: list[str] = []
        sandbox, places = self._sandbox()
        sandbox.run(argv, places.build, chunks.append, self.context, Bounds(_COMMAND_SECONDS))
        return "".join(chunks)

    def _run(self, argv: Sequence[str], env: dict[str, str]) -> bool:
        chunks: list[str] = []

        def receive(text: str) -> None:
            chunks.append(text)
            self.context.log(text)

        sandbox, places = self._sandbox()
        sandbox.env |= env if self.can_watch else env | {"CULPRIT_CANNOT_WATCH": "1"}
        kills = oom_kills()
        ended = sandbox.run(argv, places.build, receive, self.context, Bounds(_COMMAND_SECONDS))
        self.cpu_seconds += ended.cpu_seconds
        output = "".join(chunks).replace("\0", "")
        self.output = _around_first_failure(output)
        if ended.code:  # not every tool says that it could not write
            require_room(self.workspace)
        if ended.code and ((fault := _MACHINE_FAULT.search(output)) or ended.code == 137 or oom_kills() > kills):
            cause = fault[0] if fault else "killed"
            raise MachineError(
                f"The machine stopped the build ({cause}); check its disk and memory, or lower 'builds.jobs'."
            )
        return ended.code == 0


def _around_first_failure(output: str) -> str:
    """A command that has the terminal to itself prints its error before Ninja says that it failed."""
    before, failed, after = output.partition("FAILED: ")
    if not failed:
        return output[-_KEPT_OUTPUT:]
    own = re.split(r"(?m)^\[\d+/\d+\] .*\n", before)[-1][-_KEPT_OUTPUT // 2 :]
    return f"{own}{failed}{after}"[:_KEPT_OUTPUT]
