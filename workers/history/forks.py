"""What upstream's releases mean on a fork, whose line has only merged the commits that they branch from."""

from collections.abc import Sequence

from app.errors import InputError
from app.model.history import End, ReleaseTag
from workers.history.commits import first_holding
from workers.history.mirror import Mirror


def releases_of_line(mirror: Mirror, tags: Sequence[ReleaseTag], newest: str) -> tuple[ReleaseTag, ...]:
    """A release that lacks a fork's changes tells neither where on the fork a failure starts, nor that it is fixed."""
    if not tags or any(mirror.is_ancestor(newest, tag.commit) for tag in tags):
        return tuple(tags)
    line = {*_first_parents(mirror, newest)}
    return tuple(tag for tag in tags if tag.branch_point in line)


def require_on_one_side(mirror: Mirror, older: End, newer: End, tip: str, field: str) -> None:
    """The search follows the newer end's line. Towards upstream's release, that would leave the fork."""
    if older.release or not newer.release or mirror.is_ancestor(older.commit, newer.commit):
        return
    line, branch_point = _first_parents(mirror, tip), mirror.ask("merge-base", newer.commit, tip)
    if branch_point and older.commit in line and branch_point not in line:
        merge = line[first_holding(mirror, branch_point, line)]
        raise InputError(
            f"Release {newer.release} is upstream's, and lacks this fork's changes; "
            f"give {merge[:12]}, which merged the commit that it branches from, or a date.",
            field,
        )


def _first_parents(mirror: Mirror, commit: str) -> list[str]:
    return mirror.git("rev-list", "--first-parent", "--reverse", commit).split()
