"""A toolchain, and how a sandbox gets its tools."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workers.packages.host import write_scripts
from workers.run import guards
from workers.run.sandbox import SYSTEM_PATH, Sandbox

_LINKERS = ("ld", "x86_64-conda-linux-gnu-ld")  # the names by which clang looks for its default


@dataclass(frozen=True)
class Toolchain:
    folder: Path
    """Its tools are in bin/."""
    is_llvm: bool
    mount_at: str | None = None
    """Where it expects to be, if that is not where it lies."""
    guarded: Sequence[str] = ()
    """Programs that may not be taken from the system, besides LLVM's."""
    system_libraries: Mapping[Path, Path] = field(default_factory=dict)
    """Those that are too old for it, each with its replacement."""
    links_with_lld: bool = False
    library_folders: Sequence[str] = ("lib", "lib/*-linux-gnu")
    """Patterns, for the linker and the loader."""
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def shadowed(self) -> tuple[str, ...]:
        names = [] if self.is_llvm else sorted(path.name for path in self.folder.glob("bin/*"))
        return tuple(name for name in names if shutil.which(name, path=":".join(SYSTEM_PATH)))

    def attach(self, sandbox: Sandbox, scratch: Path) -> None:
        """PATH then holds only its tools, and the guards for those that it lacks."""
        root = sandbox.mount(self.folder, self.mount_at)
        sandbox.env |= {"PATH": f"{root}/bin", **self.env}
        guards.attach(sandbox, scratch, guards.llvm_programs() if self.is_llvm else self.guarded)
        for library, replacement in self.system_libraries.items():
            sandbox.mount(replacement, str(library))
        if self.links_with_lld:
            write_scripts(scratch / "linker", dict.fromkeys(_LINKERS, '#!/bin/sh\nexec ld.lld "$@"\n'))
            sandbox.env["COMPILER_PATH"] = sandbox.mount(scratch / "linker", "linker")
        for pattern in self.library_folders if self.is_llvm else ():
            for libraries in sorted(self.folder.glob(pattern)):
                for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
                    sandbox.extend(variable, f"{root}/{libraries.relative_to(self.folder)}")
