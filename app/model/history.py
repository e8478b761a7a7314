"""What a job knows of its project's history."""

from collections.abc import Sequence, Set
from typing import Literal, Self

from app.model.spec import Overrule
from app.model.targets import Derived, Target
from app.model.value import Value


class End(Value):
    commit: str
    release: str | None = None


class ReleaseTag(Value):
    """A prebuilt release's place in the history."""

    version: str
    commit: str
    branch_point: str


class Carried(Value):
    """The changes that a job makes to each commit before it builds it."""

    revert: tuple[str, ...] = ()
    """Undone in each commit that holds it, the newest first."""
    cherry_pick: tuple[str, ...] = ()
    """Applied to each commit that lacks it, the oldest first."""

    @property
    def commits(self) -> tuple[str, ...]:
        return *self.revert, *self.cherry_pick

    def is_trial_revert(self, target: Target) -> bool:
        """A job can do without one, and it does not count against the budget."""
        return isinstance(target, Derived) and target.kind == "revert" and target.commit not in self.revert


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
    carried: Carried = Carried()


class Inside(Value):
    """What a merge brought."""

    merges: tuple[str, ...]
    """The merge itself, after those that brought it."""
    commits: tuple[str, ...] = ()
    """Oldest first, along first parents, from the last that had been merged before. The merge itself ends them if it
    made changes of its own. Empty if it cannot be taken apart."""
    inner_merges: frozenset[str] = frozenset()
    """Those of the commits that are merges in turn."""
    conflicts: tuple[str, ...] = ()
    """The files in which the merge had to resolve one."""

    def line(self, is_backwards: bool) -> "Line":
        return Line.of(self.commits, is_backwards, self.inner_merges)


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

    def __init__(self, commits: Sequence[str], is_backwards: bool = False, merges: Set[str] = frozenset()) -> None:
        self.commits, self.is_backwards, self.merges = commits, is_backwards, merges
        self.position = {commit: position for position, commit in enumerate(commits)}

    @classmethod
    def of(cls, oldest_first: Sequence[str], is_backwards: bool, merges: Set[str] = frozenset()) -> Self:
        return cls(oldest_first[::-1] if is_backwards else oldest_first, is_backwards, merges)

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

    def holds(self, commit: str, change: str) -> bool | None:
        """Whether the one commit comes from the other. None unless both are on the line."""
        if commit not in self.position or change not in self.position:
            return None
        later_by = self.position[commit] - self.position[change]
        return later_by <= 0 if self.is_backwards else later_by >= 0


def pack(commits: Sequence[str]) -> bytes:
    return bytes.fromhex("".join(commits))


def unpack(packed: bytes | None) -> list[str]:
    return packed.hex(" ", 20).split() if packed else []
