"""Lets Debian's programs run on any distribution, and leaves the node's own programs their libraries.

The libraries of C and C++ are shared with the programs that a job compiles, so a sandbox shows Debian's where the
node's are too old. All others are private: only the programs that came with them can find them.
"""

import re
from functools import cache
from pathlib import Path

from app.errors import MachineError
from workers.blocking import run
from workers.context import TaskContext
from workers.packages import conda
from workers.packages.installed import link

PRIVATE, SYSTEM = "private", "system"
FOLDERS = ("usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu")
NODE_FOLDERS = tuple(Path("/", folder) for folder in (*FOLDERS, "usr/lib64", "lib64", "usr/lib"))
# A library -> how the versions of its symbols start. All the rest are parts of glibc, and go with its libc and libm.
_OF_GCC = {"libstdc++.so.6": "GLIBCXX|CXXABI", "libgcc_s.so.1": "GCC"}
_OF_GLIBC = ("libc.so.6", "libm.so.6")
_LINK = ".private"


def patchelf(cache: Path, context: TaskContext) -> Path:
    return conda.environment(cache, "patchelf", ["patchelf==0.17.2"], context) / "bin/patchelf"


def bind_to_private(root: Path, cache: Path, context: TaskContext) -> None:
    """Each program or library that loads a private library gets a path to it, relative to itself."""
    if not (private := _libraries_in(root / PRIVATE)):
        return
    (gathered := root / PRIVATE / "all").mkdir(exist_ok=True)
    for name, library in private.items():
        link(gathered / name, library)
    tool, bound = patchelf(cache, context), set()
    paths = [path for path in root.rglob("*") if path.is_file() and not path.is_relative_to(root / SYSTEM)]
    for path in paths:
        if _is_elf(path) and private.keys() & run([tool, "--print-needed", path], context).stdout.decode().split():
            if (done := run([tool, "--add-rpath", f"$ORIGIN/{_LINK}", path], context)).returncode:
                raise MachineError(f"patchelf failed on {path} ({done.stderr.decode().strip()}); check the disk.")
            bound.add(path.resolve())
    for path in paths:
        if path.resolve() in bound:  # a library's origin is the folder of the link by which it was found
            link(path.parent / _LINK, gathered)


def replacements(root: Path) -> dict[Path, Path]:
    """The node's libraries that are too old for the programs in this folder, each with the one to show instead."""
    ours = _libraries_in(root / SYSTEM)
    nodes = {name: folder / name for folder in NODE_FOLDERS[::-1] for name in ours if (folder / name).exists()}

    def is_too_old(name: str) -> bool:
        prefix, judged = (_OF_GCC[name], [name]) if name in _OF_GCC else ("GLIBC", _OF_GLIBC)
        return any(_versions(ours[each], prefix) - _versions(nodes[each], prefix) for each in nodes.keys() & judged)

    # Of libstdc++, only the name by which it is loaded.
    names = (name for name in nodes if name in _OF_GCC or not name.startswith("libstdc++"))
    return {nodes[name].resolve(): ours[name].resolve() for name in names if is_too_old(name)}


def _libraries_in(root: Path) -> dict[str, Path]:
    return {path.name: path for folder in FOLDERS for path in (root / folder).glob("*.so*") if path.is_file()}


def _is_elf(path: Path) -> bool:
    with path.open("rb") as file:
        return not path.is_symlink() and file.read(4) == b"\x7fELF"


@cache
def _versions(library: Path, prefix: str) -> set[bytes]:
    return {*re.findall(rf"\0((?:{prefix})_(?:[\d.]+|ABI_\w+))(?=\0)".encode(), library.read_bytes())}
