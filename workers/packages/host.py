"""The node's own tools: one pinned compiler, CMake, Ninja, ccache, strace and bubblewrap."""

import errno
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from app.config import Site
from app.errors import MachineError
from app.settings import Settings
from workers.context import TaskContext
from workers.holding import held_and_removed
from workers.packages import inventory
from workers.packages.conda import environment, read_pins
from workers.packages.network import fetching
from workers.run.process import Bounds
from workers.run.sandbox import ROOT, Sandbox

_PINS = read_pins(Path(__file__).with_name("host.pins"))
# The other packages, such as ccache and bubblewrap, leave no trace in a build.
_SHAPING = re.compile(
    r"binutils|clang|cmake|compiler-rt|elfutils|kernel|ld_|lib(clang|gcc|llvm|stdcxx|xcrypt)|lld|llvm-|sysroot"
)
HOST_ID = hashlib.sha256(repr(([*filter(_SHAPING.match, _PINS)], platform.machine())).encode()).hexdigest()[:12]
GCC_VERSION = next(pin.partition("==")[2] for pin in _PINS if pin.startswith("libstdcxx-devel"))
_FULL_DISK_BYTES = 16 << 20
# For reproducers on a system that has none of its own.
_FALLBACKS = {"cc": "clang", "c++": "clang++", "ld": "ld.lld", "cmake": "cmake", "ninja": "ninja", "python3": "python3"}


@dataclass(frozen=True)
class Host:
    home: Path
    prefix: Path
    sandboxed: bool
    site: Site = field(default_factory=Site)

    @classmethod
    def prepare(cls, settings: Settings, say: Callable[[str], object], *, sandboxed: bool = True) -> Self:
        """Install the tools if need be, and prove that the sandbox works."""
        if (sys.platform, platform.machine()) != ("linux", "x86_64"):
            raise MachineError("Building and running need Linux on x86-64; submit the job to a server instead.")
        host = cls(
            settings.home, _install(settings.cache, sandboxed, TaskContext(say)), sandboxed, settings.operator.sandbox
        )
        with host.scratch() as folder:
            host.sandbox(folder)[0].run(["true"], "/", say, TaskContext(), Bounds(seconds=60))
        return host

    def mend(self, context: TaskContext) -> None:
        """Look at each of the tools' files, and install them again if one is damaged."""
        _install(self.prefix.parents[1], self.sandboxed, context, thorough=True)

    def require_sound(self) -> None:
        """Before a failure is blamed on a commit."""
        if damaged := inventory.damaged_file(self.prefix, thorough=True):
            raise MachineError(f"The build tool {damaged} is damaged, so the tools are installed again.")

    @property
    def bwrap(self) -> Path | None:
        return self.prefix / "bin" / "bwrap" if self.sandboxed else None

    def sandbox(self, folder: Path) -> tuple[Sandbox, str]:
        """A sandbox whose temporary files go into the folder, and the path of these tools inside it."""
        (folder / "tmp").mkdir(exist_ok=True)
        sandbox = Sandbox(self.bwrap, folder / "tmp")
        return sandbox, sandbox.mount(self.prefix, "host")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        (self.home / "scratch").mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(dir=self.home / "scratch"))
        with held_and_removed(folder):  # a folder that nobody holds was left by a killed worker
            yield folder


def is_full(folder: Path) -> bool:
    return folder.exists() and shutil.disk_usage(folder).free < _FULL_DISK_BYTES


def require_room(folder: Path) -> None:
    if is_full(folder):
        raise MachineError(f"The disk that holds {folder} is full ({os.strerror(errno.ENOSPC)}); free some space.")


def _install(cache: Path, sandboxed: bool, context: TaskContext, *, thorough: bool = False) -> Path:
    seen_at = f"{ROOT}/host" if sandboxed else None
    with fetching("the build tools", *([] if sandboxed else ["--no-sandbox"])):
        return environment(cache, "build tools", _PINS, context, seen_at=seen_at, finish=_finish, thorough=thorough)


def _finish(prefix: Path) -> None:
    # The package's bytecode looks stale once installed, and the hooks start Python for each file that is compiled.
    (library,) = {folder.resolve() for folder in prefix.glob("lib/python3.*")}
    folders = [library / name for name in ("", "collections", "encodings", "re")]
    compiling = [f"{prefix}/bin/python3", "-BI", "-m", "compileall", "-fql", "--invalidation-mode=unchecked-hash"]
    subprocess.run([*compiling, *folders], check=False, capture_output=True)
    scripts = {
        f"fallbacks/{name}": f'#!/bin/sh\nexec "${{0%/*}}/../bin/{tool}" "$@"\n' for name, tool in _FALLBACKS.items()
    }
    write_scripts(prefix, scripts)


def write_scripts(folder: Path, scripts: Mapping[str, str]) -> None:
    folder.mkdir(exist_ok=True)
    for name, text in scripts.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
