"""What each commit of a range says and touches."""

from collections.abc import Sequence

from app.model.history import Inside
from app.model.targets import Derived
from app.planner.ordering.clues import Change
from workers.history.deriving import commit_for
from workers.history.mirror import Mirror


def changes_along(mirror: Mirror, commits: Sequence[str]) -> list[Change]:
    """One for each pair of neighbours in a line of first parents, oldest first."""
    span = f"{commits[0]}..{commits[-1]}"
    mirror.require([commits[0], commits[-1]])
    mirror.require_history(span)
    log = mirror.git("log", "--first-parent", "--reverse", "-m", "--name-only", "--no-renames", "--format=%x00%s", span)
    entries = (entry.split("\n") for entry in log.split("\0")[1:])
    return [Change(subject[:200], [*filter(None, paths)]) for subject, *paths in entries]


def changes_inside(mirror: Mirror, inside: Inside) -> list[Change]:
    """The last may be the merge's own."""
    merge = inside.merges[-1]
    if inside.commits[-1] != merge:
        return changes_along(mirror, inside.commits)
    again = commit_for(mirror, Derived("merge", merge, inside.commits[-2]))
    own = Change("", mirror.git("diff", "--name-only", "--no-renames", again, merge).splitlines())
    return [*changes_along(mirror, inside.commits[:-1]), own]
