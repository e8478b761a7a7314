"""A folder of installed packages in the cache. It can be moved."""

import hashlib
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from workers.packages import inventory

PARTS_FILE = ".parts"


@dataclass(frozen=True)
class Installed:
    folder: Path

    @classmethod
    def with_just(cls, parts: Collection[str], name: str, cache: Path) -> Self:
        """A compiler finds what lies beside it, so no job may see the packages that another has asked for."""
        return cls(cache / "tools" / f"{name}-{hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:8]}")

    @property
    def lock(self) -> str:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return f"{self.folder}.lock"

    @property
    def parts(self) -> set[str]:
        listing = self.folder / PARTS_FILE
        return set(listing.read_text().splitlines()) if listing.exists() else set()

    def holds(self, parts: Collection[str]) -> bool:
        """Asking counts as a use, for trimming the cache. A damaged folder is emptied; hold the lock."""
        if inventory.damaged_file(self.folder):
            inventory.discard(self.folder)
        if held := {*parts} <= self.parts:
            (self.folder / PARTS_FILE).touch()
        return held

    def add(self, parts: Collection[str]) -> None:
        inventory.record(self.folder)
        (self.folder / PARTS_FILE).write_text("\n".join(sorted({*self.parts, *parts})))


def link(name: Path, target: Path) -> None:
    """A relative one, if the target exists and the name is free."""
    if target.exists() and not os.path.lexists(name):
        name.symlink_to(os.path.relpath(target, name.parent))


def mend_libcxx(prefix: Path) -> None:
    """Some packages have a plain link in the place of the linker script that brings libc++abi along."""
    if (libcxx := prefix / "lib/libc++.so").is_symlink():
        libcxx.unlink()
        libcxx.write_text("INPUT(libc++.so.1 -lc++abi)\n")
