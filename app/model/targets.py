"""What a job can build and run."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field


@dataclass(frozen=True, slots=True)
class Commit:
    hash: str
    kind: Literal["commit"] = "commit"

    @property
    def key(self) -> str:
        return self.hash

    def __str__(self) -> str:
        return self.hash[:12]


@dataclass(frozen=True, slots=True)
class Release:
    """A prebuilt one."""

    version: str
    kind: Literal["release"] = "release"

    @property
    def key(self) -> str:
        return f"release:{self.version}"

    def __str__(self) -> str:
        return f"release {self.version}"


@dataclass(frozen=True, slots=True)
class Archived:
    """A commit's toolchain that someone else has built."""

    commit: str
    kind: Literal["archived"] = "archived"

    @property
    def key(self) -> str:
        return f"archived:{self.commit}"

    def __str__(self) -> str:
        return f"the archive of {self.commit[:12]}"


@dataclass(frozen=True, slots=True)
class Revert:
    """The commit `base`, with the change of `commit` taken out."""

    commit: str
    base: str
    kind: Literal["revert"] = "revert"

    @property
    def key(self) -> str:
        return f"revert:{self.commit}:{self.base}"

    def __str__(self) -> str:
        return f"{self.base[:12]} without {self.commit[:12]}"


@dataclass(frozen=True, slots=True)
class Sanitizers:
    """The node's own clang, unoptimised and with sanitizers. It tells of the program, and not of a revision."""

    checks: Literal["address,undefined", "memory"]
    kind: Literal["sanitizers"] = "sanitizers"

    @property
    def key(self) -> str:
        return f"sanitizers:{self.checks}"

    def __str__(self) -> str:
        return f"with -fsanitize={self.checks}"


Target = Annotated[Commit | Release | Archived | Revert | Sanitizers, Field(discriminator="kind")]
Buildable = Annotated[Commit | Revert, Field(discriminator="kind")]


def target_of(key: str) -> Target:
    """Only the database keeps targets by their keys."""
    match key.split(":"):
        case ["release", version]:
            return Release(version)
        case ["archived", commit]:
            return Archived(commit)
        case ["revert", commit, base]:
            return Revert(commit, base)
        case ["sanitizers", checks]:
            return Sanitizers("memory" if checks == "memory" else "address,undefined")
    return Commit(key)
