"""The commits that a job carries. What is wrong with one is said before any build."""

from collections.abc import Sequence
from contextlib import suppress

from app.errors import InputError
from app.model.history import Carried
from app.model.spec import BuildOptions
from app.model.trees import Trees
from workers.history.deriving import ConflictError, commit_for
from workers.history.mirror import Mirror
from workers.history.revisions import resolve
from workers.history.source import UnreachableError


def resolve_carried(mirror: Mirror, build: BuildOptions) -> Carried:
    revert = _oldest_first(mirror, [_commit(mirror, text, "build.revert") for text in build.revert])
    cherry_pick = _oldest_first(mirror, [_commit(mirror, text, "build.cherry_pick") for text in build.cherry_pick])
    if both := {*revert} & {*cherry_pick}:
        raise InputError(f"{min(both)[:12]} is both reverted and cherry-picked; keep one of the two.", "build.revert")
    return Carried(revert=revert[::-1], cherry_pick=cherry_pick)


def require_carriable(mirror: Mirror, carried: Carried, bad: str) -> None:
    """The failure is learned at the bad end. Any other commit with a conflict can be stepped around."""
    try:
        commit_for(mirror, Trees(carried).of(bad))
    except ConflictError as conflict:
        advice = "carry another commit, or give a bad end at which it applies"
        field = "build.revert" if conflict.tree.kind == "revert" else "build.cherry_pick"
        raise InputError(f"At the bad end, {bad[:12]}, {conflict}; {advice}.", field) from None


def _commit(mirror: Mirror, text: str, field: str) -> str:
    try:
        commit = resolve(mirror, text).commit
    except InputError as error:
        if not (commit := _in_others(mirror, text)):
            raise InputError(str(error), field) from None
    mirror.require([commit])
    if not mirror.parents(commit):
        raise InputError(f"{commit[:12]} is the first commit of its history, and so no change to carry.", field)
    return commit


def _in_others(mirror: Mirror, text: str) -> str:
    """A fork may need a repair that it has yet to merge."""
    for other in mirror.others:
        with suppress(InputError, UnreachableError):
            other.update()
            return resolve(other, text).commit
    return ""


def _oldest_first(mirror: Mirror, commits: Sequence[str]) -> tuple[str, ...]:
    distinct = [*dict.fromkeys(commits)]
    return tuple(sorted(distinct, key=lambda commit: sum(mirror.is_ancestor(other, commit) for other in distinct)))
