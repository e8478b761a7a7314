"""What a stored build is made of."""

import hashlib
import json
import posixpath
from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import AfterValidator

from app.model.builds.tools import TOOLS
from app.model.value import Value
from workers.store.linking import Links
from workers.store.patches import Chain


def _inside(path: str) -> str:
    if posixpath.isabs(path) or ".." in path.split("/"):
        raise ValueError("it leaves the toolchain")
    return path


RelativePath = Annotated[str, AfterValidator(_inside)]


def digest_of(checksums: Mapping[str, str], executables: Collection[str], symlinks: Mapping[str, str]) -> str:
    """Equal toolchains get the same one, however they are stored."""
    return hashlib.sha256(json.dumps([checksums, sorted(executables), symlinks], sort_keys=True).encode()).hexdigest()


class Manifest(Value):
    files: dict[RelativePath, Chain] = {}
    executables: tuple[RelativePath, ...] = ()
    """Among the files."""
    symlinks: dict[RelativePath, str] = {}
    programs: dict[RelativePath, str] = {}
    """The checksum of each that is linked when it is needed."""
    links: Links = Links()
    objects: dict[RelativePath, Chain] = {}

    @property
    def checksums(self) -> dict[str, str]:
        """Of the toolchain's files, linked or not."""
        return {path: chain[-1].checksum for path, chain in self.files.items()} | self.programs

    @property
    def digest(self) -> str:
        return digest_of(self.checksums, {*self.executables, *self.programs}, self.symlinks)

    def files_behind(self, tools: Collection[str] | None) -> list[str]:
        """Only the drivers of other projects read headers and runtimes, which are large.

        A program that is stored whole may need its shared libraries.
        """
        is_core = tools and not any(TOOLS[tool].projects for tool in tools)
        is_linked = self.programs and not self._paths_of(tools or ()) & self.files.keys()
        return [path for path in self.files if path.startswith("bin/") or not (is_core and is_linked)]

    def programs_behind(self, tools: Collection[str] | None) -> list[str]:
        """All of them, for None."""
        return [path for path in self.programs if tools is None or path in self._paths_of(tools)]

    def _paths_of(self, tools: Collection[str]) -> set[str]:
        paths = {f"bin/{tool}" for tool in tools}
        while more := {f"bin/{self.symlinks[path]}" for path in paths & self.symlinks.keys()} - paths:
            paths |= more
        return paths
