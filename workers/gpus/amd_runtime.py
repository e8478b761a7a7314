"""The node's own HSA and HIP libraries. AMD's driver lacks them, and no program reaches a card without them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Self

from workers.blocking import run
from workers.context import TaskContext
from workers.run.sandbox import Sandbox

# OpenMP's plugin opens the first by this very name, and clang links the second.
HSA, HIP = "libhsa-runtime64.so", "libamdhip64.so"
DRIVER_PACKAGES = Path("/opt/amdgpu")  # AMD's libdrm, and the table of cards that it reads
SYSTEM_LIBRARIES = (Path("/usr/lib/x86_64-linux-gnu"), Path("/usr/lib64"))
_ALWAYS_SHOWN = (Path("/usr"), Path("/lib"), Path("/lib64"))


@dataclass(frozen=True)
class AmdRuntime:
    name: str
    root: Path | None
    """None where ROCm has no folder of its own, as with a distribution's packages or Spack's."""
    libraries: Mapping[str, Path]
    """By the name without a version, which a distribution keeps for its development packages."""
    mounts: Sequence[Path]
    """Those libraries, and all that they load."""
    search_path: Sequence[Path]

    @classmethod
    def find(cls, root: Path | None, version: str | None) -> Self | None:
        """In the ROCm at `root`, or else where the worker's own programs would find it."""
        inherited = [Path(each) for each in os.environ.get("LD_LIBRARY_PATH", "").split(":") if each.startswith("/")]
        places = [root / "lib"] if root else [*inherited, *SYSTEM_LIBRARIES]
        names = {name: found for name in (HSA, HIP) if (found := names_of(name, places))}
        if HSA not in names:
            return None
        libraries = {name: found[0] for name, found in names.items()}
        own = [library.parent for library in libraries.values()]
        # Only what cannot be found otherwise comes from a module's path, whose libstdc++ may be too old for clang.
        usual, with_modules = (_loaded_by(libraries.values(), path) for path in (own, own + inherited))
        loaded = with_modules | usual
        modules = [path.parent for name, path in loaded.items() if name not in usual and path.parent in inherited]
        search_path = [folder for folder in dict.fromkeys(own + modules) if folder not in SYSTEM_LIBRARIES]
        folders = [folder for folder in (root, DRIVER_PACKAGES) if folder and folder.exists()]
        # File by file, since a library may lie among the worker's own things.
        files = {each for path in chain(*names.values(), loaded.values()) for each in (path, path.resolve())}
        elsewhere = [file for file in sorted(files) if not any(map(file.is_relative_to, [*folders, *_ALWAYS_SHOWN]))]
        name = f"ROCm {version}" if root else libraries[HSA].resolve().name
        return cls(name, root, libraries, folders + elsewhere, search_path)

    def attach(self, sandbox: Sandbox, scratch: Path) -> str:
        """Returns a folder from which HIP can be linked."""
        for path in self.mounts:
            sandbox.mount(path)
        aliases = sandbox.mount(links(scratch / "amd-runtime", self.libraries), "amd-runtime")
        for libraries in (*map(str, self.search_path), aliases):
            sandbox.extend("LD_LIBRARY_PATH", libraries)
        return str(self.root / "lib") if self.root and (self.root / "lib" / HIP).exists() else aliases


def names_of(library: str, folders: Iterable[Path]) -> list[Path]:
    """With and without its version, in the first folder that has it."""
    found = (sorted(path for path in folder.glob(f"{library}*") if path.is_file()) for folder in folders)
    return next(filter(None, found), [])


def links(folder: Path, targets: Mapping[str, Path]) -> Path:
    if not folder.exists():  # the steps of a run share it
        folder.mkdir()
        for name, target in targets.items():
            (folder / name).symlink_to(target)
    return folder


def _loaded_by(libraries: Iterable[Path], search_path: Iterable[Path]) -> dict[str, Path]:
    env = {"PATH": os.defpath, "LD_LIBRARY_PATH": ":".join(map(str, search_path))}
    listing = run(["ldd", *libraries], TaskContext(), env=env).stdout.decode(errors="replace")
    return {name: Path(os.path.normpath(path)) for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
