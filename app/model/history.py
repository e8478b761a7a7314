"""What a job knows of its project's history."""

from collections.abc import Sequence
from typing import Self

from app.model.revisions import version_key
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


class ReleaseList(Value):
    """The prebuilt releases that a job tries."""

    versions: tuple[str, ...] = ()
    """Oldest first."""
    good: str | None = None
    bad: str | None = None
    """The job's ends, where they are prebuilt releases. They are run even if they are not among the versions."""

    @classmethod
    def of(cls, ends: Ends) -> Self:
        versions = tuple(tag.version for tag in ends.releases)
        good, bad = (end.release if end and end.release in versions else None for end in (ends.good, ends.bad))
        return cls(versions=versions, good=good, bad=bad)

    def nearest_to(self, version: str) -> list[str]:
        """The older ones first."""
        ordered = sorted({version, *self.versions}, key=version_key)
        place = ordered.index(version)
        return ordered[:place][::-1] + ordered[place + 1 :]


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


class Line:
    """A job's commits along first parents, from the good side to the bad: newest first when looking for a fix."""

    def __init__(self, commits: Sequence[str]) -> None:
        self.commits = commits
        self.position = {commit: position for position, commit in enumerate(commits)}

    def __len__(self) -> int:
        return len(self.commits)

    def pack(self) -> bytes:
        return bytes.fromhex("".join(self.commits))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(packed.hex(" ", 20).split())
