"""What each commit of a range says and touches."""

from collections.abc import Sequence

from app.planner.ordering.clues import Change
from workers.history.mirror import Mirror


def changes_along(mirror: Mirror, commits: Sequence[str], *, newest_first: bool) -> list[Change]:
    """One for each pair of neighbours in a line of first parents."""
    older, newer = (commits[-1], commits[0]) if newest_first else (commits[0], commits[-1])
    mirror.require([older, newer])
    mirror.require_history(f"{older}..{newer}")
    options = ["--first-parent", "-m", "--name-only", "--no-renames", "--format=%x00%s"]
    if not newest_first:
        options.append("--reverse")
    log = mirror.git("log", *options, f"{older}..{newer}")
    entries = (entry.split("\n") for entry in log.split("\0")[1:])
    return [Change(subject[:200], [*filter(None, paths)]) for subject, *paths in entries]
