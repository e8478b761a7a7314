"""What a job knows of its project's history."""

from collections.abc import Sequence
from typing import Literal, Self

from app.model.spec import Overrule
from app.model.value import Value


class End(Value):
    commit: str
    release: str | None = None


class ReleaseTag(Value):
    """A prebuilt release's place in the history."""

    version: str
    commit: str
    branch_point: str


class Ends(Value):
    """A job's revisions, resolved to commits."""

    good: End | None
    bad: End | None
    tip: str
    floor: str | None = None
    """How far back to look when there is no older end. The first commit, if absent."""
    releases: tuple[ReleaseTag, ...] = ()
    """Oldest first."""
    overrule: dict[str, Overrule] = {}
    suspects: tuple[str, ...] = ()


class CommitInfo(Value):
    commit: str
    subject: str
    author: str
    date: str
    url: str | None = None
    pull_request: int | None = None
    pull_request_url: str | None = None
    review_url: str | None = None
    """The pull request, or the review on Phabricator."""
    files: tuple[str, ...] = ()
    release_branches: tuple[str, ...] = ()
    reverted_by: str | None = None
    relanded_by: str | None = None
    """The commit that put it back after that revert."""
    tests: dict[str, Literal["added", "changed", "removed"]] = {}
    """What it did to the job's `lit` tests."""


class Line:
    """A job's commits along first parents, from the good side to the bad. For a fix that is backwards in time."""

    def __init__(self, commits: Sequence[str], is_backwards: bool = False) -> None:
        self.commits, self.is_backwards = commits, is_backwards
        self.position = {commit: position for position, commit in enumerate(commits)}

    @classmethod
    def of(cls, oldest_first: Sequence[str], is_backwards: bool) -> Self:
        return cls(oldest_first[::-1] if is_backwards else oldest_first, is_backwards)

    def __len__(self) -> int:
        return len(self.commits)

    @property
    def newest_first(self) -> Sequence[str]:
        return self.commits if self.is_backwards else self.commits[::-1]

    def changes_between(self, good: int, bad: int) -> tuple[str, ...]:
        """The commits, oldest first, that make the one position differ from the other."""
        return tuple(self.commits[good:bad][::-1] if self.is_backwards else self.commits[good + 1 : bad + 1])

    def changed_by(self, commit: str) -> int:
        """The position that differs by this commit from the one before it."""
        return self.position[commit] + 1 if self.is_backwards else self.position[commit]

    def pack(self) -> bytes:
        return bytes.fromhex("".join(self.commits))

    @classmethod
    def unpack(cls, packed: bytes, is_backwards: bool = False) -> Self:
        return cls(packed.hex(" ", 20).split(), is_backwards)
