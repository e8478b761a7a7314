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
class Derived:
    """A tree that is made from commits: `base`, changed by `commit`.

    For a revert or a pick, that commit's change is taken out or put in. For a merge, `commit` is a merge, and is made
    again with `base` in the place of what it merged.
    """

    kind: Literal["revert", "pick", "merge"]
    commit: str
    base: str
    """The key of a commit, or of another such tree."""

    @property
    def key(self) -> str:
        return f"{self.kind}:{self.commit}:{self.base}"

    def __str__(self) -> str:
        base = tree_of(self.base)
        if self.kind == "merge":
            return f"{root_of(base)[:12]} (merged)"
        return f"{base} {'without' if self.kind == 'revert' else 'plus'} {self.commit[:12]}"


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


Tree = Commit | Derived
Target = Annotated[Tree | Release | Archived | Sanitizers, Field(discriminator="kind")]


def root_of(tree: Tree) -> str:
    """The commit that it is made from, before any change."""
    return tree.key.rpartition(":")[2]


def is_merged(tree: Tree) -> bool:
    return "merge:" in tree.key


def tree_of(key: str) -> Tree:
    match key.split(":", 2):
        case ["revert" | "pick" | "merge" as kind, commit, base]:
            return Derived(kind, commit, base)
    return Commit(key)


def target_of(key: str) -> Target:
    """Only the database keeps targets by their keys."""
    match key.split(":"):
        case ["release", version]:
            return Release(version)
        case ["archived", commit]:
            return Archived(commit)
        case ["sanitizers", checks]:
            return Sanitizers("memory" if checks == "memory" else "address,undefined")
    return tree_of(key)
