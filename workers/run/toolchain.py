"""A toolchain, and how a sandbox gets its tools."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from workers.packages.host import write_scripts
from workers.run import shims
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
    has_assertions: bool = False
    """Of a release or an archive."""

    @property
    def shadowed(self) -> tuple[str, ...]:
        names = [] if self.is_llvm else sorted(path.name for path in self.folder.glob("bin/*"))
        return tuple(name for name in names if shutil.which(name, path=":".join(SYSTEM_PATH)))

    def has(self, program: str) -> bool:
        return (self.folder / "bin" / program).exists()

    def attach(self, sandbox: Sandbox, scratch: Path, *, records: bool = False) -> None:
        """PATH then holds only its tools and their shims. The shims come first if calls are recorded."""
        root = sandbox.mount(self.folder, self.mount_at)
        programs = shims.llvm_programs() if self.is_llvm else self.guarded
        in_their_place = shims.attach(sandbox, scratch, str(Path(root, self._prefix)), programs, records=records)
        path = [in_their_place, f"{root}/bin"] if records else [f"{root}/bin", in_their_place]
        sandbox.env |= {"PATH": ":".join(path), **self.env}
        for library, replacement in self.system_libraries.items():
            sandbox.mount(replacement, str(library))
        if self.links_with_lld:
            write_scripts(scratch / "linker", dict.fromkeys(_LINKERS, '#!/bin/sh\nexec ld.lld "$@"\n'))
            sandbox.env["COMPILER_PATH"] = sandbox.mount(scratch / "linker", "linker")
        for pattern in self.library_folders if self.is_llvm else ():
            for libraries in sorted(self.folder.glob(pattern)):
                for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
                    sandbox.extend(variable, f"{root}/{libraries.relative_to(self.folder)}")

    @property
    def _prefix(self) -> Path:
        """Within its folder. Debian's bin is a link."""
        prefix, folder = (self.folder / "bin").resolve().parent, self.folder.resolve()
        return prefix.relative_to(folder) if prefix.is_relative_to(folder) else Path()
