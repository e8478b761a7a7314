"""All that a recipe may ask of a source tree. LLVM's layout moved often and mid-release, so no version decides."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


class Tree(Protocol):
    def has(self, folder: str) -> bool:
        """Whether CMake can build in that folder."""

    def says(self, file: str, text: str) -> bool: ...

    def major_version(self) -> int | None: ...


@dataclass(frozen=True)
class TreeOnDisk:
    top: Path

    def has(self, folder: str) -> bool:
        return (self.top / folder / "CMakeLists.txt").exists()

    def says(self, file: str, text: str) -> bool:
        return text.encode() in self._read(file)

    def major_version(self) -> int | None:
        found = re.search(rb"set\(LLVM_VERSION_MAJOR (\d+)", self._read("cmake/Modules/LLVMVersion.cmake"))
        return int(found[1]) if found else None

    def _read(self, file: str) -> bytes:
        return (self.top / file).read_bytes() if (self.top / file).exists() else b""
