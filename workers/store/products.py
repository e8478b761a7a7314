"""What a build leaves for the store."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from app.planner.ordering.hints import Dependencies
from workers.blocking import each
from workers.context import TaskContext
from workers.store.linking import Linkable
from workers.store.manifest import digest_of
from workers.store.patches import checksum_of


@dataclass(frozen=True)
class Product:
    top: Path
    """Of the toolchain."""
    paths: Collection[Path]
    linkable: Linkable
    dependencies: Callable[[], Dependencies]
    context: TaskContext

    @cached_property
    def symlinks(self) -> dict[str, str]:
        return {str(path.relative_to(self.top)): str(path.readlink()) for path in self.paths if path.is_symlink()}

    @cached_property
    def files(self) -> dict[str, str]:
        """Each with its checksum."""
        names = (str(path.relative_to(self.top)) for path in self.paths if not path.is_symlink())
        return self._checksums(self.top, sorted(names))

    @cached_property
    def executables(self) -> list[str]:
        return [name for name in self.files if (self.top / name).stat().st_mode & 0o111]

    @cached_property
    def digest(self) -> str:
        return digest_of(self.files, self.executables, self.symlinks)

    @cached_property
    def programs(self) -> list[str]:
        """Those that are linked from objects."""
        return [
            name for name in self.files if name in self.linkable.links.commands and self.linkable.holds_objects_of(name)
        ]

    def objects_of(self, programs: Collection[str]) -> dict[str, str]:
        """Each with its checksum."""
        return self._checksums(self.linkable.folder, sorted(self.linkable.links.objects_of(programs)))

    def _checksums(self, folder: Path, names: list[str]) -> dict[str, str]:
        return dict(zip(names, each(lambda name: checksum_of(folder / name), names, self.context), strict=True))
