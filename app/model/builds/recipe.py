"""Everything but the commit that decides what a build holds."""

import hashlib
from typing import Any, Literal

from app.model.builds.needs import EXTENT, Needs
from app.model.builds.tools import COUNT_PASSES
from app.model.value import Value


class BuildTools(Value):
    """What a node builds with."""

    host: str
    """Identifies the compiler and tools that do the building."""
    version: str
    """Identifies what all of its builds are told to do."""


class Recipe(Value):
    name: Literal["llvm", "cmake"]
    needs: Needs
    cmake_args: tuple[str, ...] = ()
    build_tools: BuildTools
    instructions: str = ""
    """Identifies what a build with just these needs is told to do."""

    @property
    def key(self) -> str:
        """Names the configuration."""
        return _digest(self.model_dump_json())

    @property
    def family(self) -> str:
        """Shared by recipes that differ only in how much they build, and in how fast that runs."""
        return _digest(self.model_dump_json(exclude={"needs": {*EXTENT, "optimize"}, "instructions": True}))

    @property
    def folder_key(self) -> str:
        """Shared by recipes that can use one build folder."""
        apart: dict[str, Any] = {"needs": {"tools", "offload", "architectures"}, "build_tools": {"version"}}
        return _digest(self.model_dump_json(exclude=apart | {"instructions": True}) + repr(self.needs.projects))

    @property
    def counts_passes(self) -> bool:
        return bool({*self.needs.tools} & {*COUNT_PASSES})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
