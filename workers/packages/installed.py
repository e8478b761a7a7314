"""A folder of installed packages in the cache. It can be moved, and needs no lock and no writing once it is whole."""

import hashlib
import os
import shutil
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from workers.blocking import locked
from workers.context import TaskContext
from workers.packages import inventory

PARTS_FILE = ".parts"
KEPT_FILE = ".complete"


@dataclass(frozen=True)
class Installed:
    folder: Path
    listing: str = PARTS_FILE
    """It is written last. With `KEPT_FILE`, the folder is never trimmed from the cache."""
    thorough: bool = False
    """Look for damage in all files, and not only in the largest."""

    @classmethod
    def with_just(cls, parts: Collection[str], name: str, cache: Path) -> Self:
        """A compiler finds what lies beside it, so no job may see the packages that another has asked for."""
        return cls(cache / "tools" / f"{name}-{hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:8]}")

    @property
    def lock(self) -> str:
        self.folder.parent.mkdir(parents=True, exist_ok=True)
        return f"{self.folder}.lock"

    def holds(self, parts: Collection[str]) -> bool:
        listing = self.folder / self.listing
        return listing.exists() and {*parts} <= {*listing.read_text().splitlines()} and not self._damaged_file()

    def ensure(self, parts: Collection[str], install: Callable[[], object], context: TaskContext) -> None:
        """Installs it from nothing, unless it holds them. That counts as a use, for trimming the cache."""
        if not self.holds(parts):
            with locked(self.lock, context):
                if not self.holds(parts):
                    self._clear(context)
                    install()
                    inventory.record(self.folder)
                    (self.folder / self.listing).write_text("\n".join(sorted(parts)))
        with suppress(OSError):  # the cache may be read-only
            os.utime(self.folder / self.listing)

    def _clear(self, context: TaskContext) -> None:
        if damaged := self._damaged_file():
            context.announce(f"{self.folder / damaged} is damaged")
            inventory.discard(self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)

    def _damaged_file(self) -> str | None:
        return inventory.damaged_file(self.folder, thorough=self.thorough)


def link(name: Path, target: Path) -> None:
    """A relative one, if the target exists and the name is free."""
    if target.exists() and not os.path.lexists(name):
        with suppress(FileExistsError):  # another node was quicker
            name.symlink_to(os.path.relpath(target, name.parent))


def mend_libcxx(prefix: Path) -> None:
    """Some packages have a plain link in the place of the linker script that brings libc++abi along."""
    if (libcxx := prefix / "lib/libc++.so").is_symlink():
        libcxx.unlink()
        libcxx.write_text("INPUT(libc++.so.1 -lc++abi)\n")
