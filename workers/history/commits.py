"""Ranges of commits: a job's line, and what a merge on it brought."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from app.errors import InputError
from app.model.history import Inside
from app.model.targets import Derived
from workers.history.deriving import commit_for, conflicts_of
from workers.history.mirror import Mirror


class Range(NamedTuple):
    commits: list[str]
    """Oldest first, along first parents."""
    merges: frozenset[str]


def first_parent_range(mirror: Mirror, older: str | None, newer: str, floor: str | None) -> Range:
    """It starts at `older`. If that lies off the line, it starts where the two fork, or just before they are merged."""
    mirror.require([commit for commit in (older, newer) if commit])
    older = older or (floor if floor and mirror.is_ancestor(floor, newer) else None)
    span = f"{older}..{newer}" if older else newer
    mirror.require_history(span)
    commits, merges = _along_first_parents(mirror, span)
    if older is None or not commits:
        return Range(commits or [newer], merges)
    if not (shared := mirror.ask("merge-base", older, newer)):
        raise InputError(f"{older[:12]} and {newer[:12]} share no history; give two ends of one line.")
    first = first_holding(mirror, shared, commits)
    return Range([mirror.parents(commits[first])[0], *commits[first:]], merges)


def first_holding(mirror: Mirror, commit: str, line: Sequence[str]) -> int:
    """The place on a line, oldest first, from which on its commits come from that one."""
    if mirror.is_ancestor(commit, line[0]):
        return 0
    return bisect_left(line, True, key=lambda each: mirror.is_ancestor(commit, each))


def inside_of(mirror: Mirror, merges: tuple[str, ...]) -> Inside:
    """Of the last of these merges, which the others brought."""
    mirror.require(merges)
    merge, parents = merges[-1], mirror.parents(merges[-1])
    if len(parents) != 2 or not mirror.ask("merge-base", *parents):
        return Inside(merges=merges)
    brought, inner = _along_first_parents(mirror, parents[1], *(f"^{each}^" for each in merges))
    if not (before := mirror.parents(brought[0])[:1] if brought else parents[1:]):
        return Inside(merges=merges)
    again = commit_for(mirror, Derived("merge", merge, parents[1]))
    is_all = brought and mirror.ask("diff", "--quiet", again, merge) is not None
    commits = (*before, *brought) if is_all else (*before, *brought, merge)
    return Inside(merges=merges, commits=commits, inner_merges=inner, conflicts=tuple(conflicts_of(mirror, merge)))


def _along_first_parents(mirror: Mirror, *revisions: str) -> Range:
    rows = mirror.git("rev-list", "--first-parent", "--reverse", "--parents", *revisions).splitlines()
    return Range(
        [row.partition(" ")[0] for row in rows], frozenset(r.partition(" ")[0] for r in rows if r.count(" ") > 1)
    )
