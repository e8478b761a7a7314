"""What there is to say about merges."""

from collections.abc import Iterator, Mapping

from app.model.history import CommitInfo
from app.model.result import Cause, MergeProgress
from app.model.wording import first_few, shorten
from app.planner.findings import Bracket, Obstacle
from app.report.edges import obstacle_in_words
from app.report.sentences import counted

# What was seen, and what follows from it.
_CAUSES: dict[Cause, tuple[str, str]] = {
    "upstream": (
        "It also fails by itself, without the merge, and its parent passes",
        "the bug is on the merged branch",
    ),
    "with_fork": ("By itself, without the merge, it passes", "it fails only together with the fork's changes"),
    "merge": ("Merged anew, the commits that it brought do not fail", "the mistake is in the merge itself"),
}
_CAUSES_OF_A_FIX: dict[Cause, tuple[str, str]] = {
    "upstream": (
        "It also passes by itself, without the merge, and its parent fails",
        "the bug was on the merged branch",
    ),
    "with_fork": ("By itself, without the merge, its parent passes", "the failure needed the fork's changes"),
    "merge": ("Merged anew, the commits that it brought still fail", "the fix is in the merge itself"),
}


def entering(merge: MergeProgress, seeks_fix: bool) -> str:
    first = f"The first commit that {'fixes' if seeks_fix else 'shows'} the failure is a merge, {merge.commit[:12]}"
    return f"{first}. The search goes on inside it, among {counted(merge.commits - 1, 'commit')}."


def came_in_with(merges: tuple[str, ...], described: Mapping[str, CommitInfo], *, is_one: bool) -> Iterator[str]:
    named = [f"{m[:12]} ({shorten(described[m].subject, 80)})" if m in described else m[:12] for m in merges[::-1]]
    if named:
        yield f"{'It' if is_one else 'They'} came in with the merge {', inside '.join(named)}."


def cause_in_words(cause: Cause | Obstacle, seeks_fix: bool, *, is_culprit: bool) -> str:
    """Nothing follows for a commit that may be innocent."""
    if isinstance(cause, Obstacle):
        seen = f"Without the merge, it cannot be held against its parent ({obstacle_in_words(cause)})"
        follows = "the failure may or may not need the fork"
    else:
        seen, follows = (_CAUSES_OF_A_FIX if seeks_fix else _CAUSES)[cause]
    return f"{seen}. So {follows}." if is_culprit else f"{seen}."


def or_a_resolution(bracket: Bracket) -> Iterator[str]:
    for inside in bracket.resolutions:
        where = first_few(inside.conflicts)
        yield f"Or it is the merge {inside.merges[-1][:12]}, by the way it resolved the conflicts in {where}."
