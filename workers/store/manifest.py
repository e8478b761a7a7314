"""What a stored build is made of."""

import hashlib
import json
import posixpath
from collections.abc import Collection
from typing import Annotated

from pydantic import AfterValidator

from app.domain.builds.tools import TOOLS
from app.domain.model import Value
from workers.store.blobs import Chain, names_of
from workers.store.linking import Links


def _inside(path: str) -> str:
    if posixpath.isabs(path) or ".." in path.split("/"):
        raise ValueError("it leaves the toolchain")
    return path


RelativePath = Annotated[str, AfterValidator(_inside)]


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
    def digest(self) -> str:
        """Equal toolchains get the same one, however they are stored."""
        contents = {path: chain[-1] for path, chain in self.files.items()} | self.programs
        toolchain = [contents, sorted({*self.executables, *self.programs}), self.symlinks]
        return hashlib.sha256(json.dumps(toolchain, sort_keys=True).encode()).hexdigest()

    @property
    def blobs(self) -> set[str]:
        return {name for chain in (*self.files.values(), *self.objects.values()) for name in names_of(chain)}

    def files_behind(self, tools: Collection[str] | None) -> list[str]:
        """Only the drivers of other projects read headers and runtimes, which are large."""
        is_core = tools is not None and self.programs and not any(TOOLS[tool].projects for tool in tools)
        return [path for path in self.files if path.startswith("bin/") or not is_core]

    def programs_behind(self, tools: Collection[str] | None) -> list[str]:
        """All of them, for None."""
        paths = {f"bin/{tool}" for tool in tools or ()}
        while more := {f"bin/{self.symlinks[path]}" for path in paths & self.symlinks.keys()} - paths:
            paths |= more
        return [path for path in self.programs if tools is None or path in paths]
