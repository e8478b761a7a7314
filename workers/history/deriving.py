"""Makes a tree from commits: a revert, a pick, or a merge with another second parent. Each is one three-way merge.

The result is a commit that no branch holds. It has its true parents, so git knows what it holds.
"""

from collections.abc import Sequence

from app.model.targets import Commit, Derived, Tree, tree_of
from app.model.wording import first_few
from workers.history.mirror import Mirror
from workers.history.three_way import ThreeWay, three_way

# Fixed, so that the same tree is the same commit each time.
_MADE_BY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Culprit"), ("EMAIL", "culprit@localhost"))
}


class ConflictError(Exception):
    def __init__(self, tree: Derived, files: Sequence[str]) -> None:
        self.tree, change = tree, tree.commit[:12]
        what = {"revert": f"reverting {change}", "pick": f"applying {change}", "merge": "merging it"}[tree.kind]
        super().__init__(f"{what} conflicts in {first_few(files)}")


def commit_for(mirror: Mirror, tree: Tree) -> str:
    if isinstance(tree, Commit):
        mirror.require([tree.hash])
        return tree.hash
    base, change = commit_for(mirror, tree_of(tree.base)), tree.commit
    mirror.require([change])
    if tree.kind == "merge":
        return _merged_again(mirror, tree, base)
    is_revert = tree.kind == "revert"
    if mirror.is_ancestor(change, base) != is_revert:
        return base
    before, after = (change, f"{change}^") if is_revert else (f"{change}^", change)
    with three_way(mirror, [before], base, after) as index:
        if conflicts := index.conflicts:
            raise ConflictError(tree, [*conflicts])
        return _commit(index, base)


def conflicts_of(mirror: Mirror, merge: str) -> list[str]:
    """The files in which its author had to choose."""
    ours, theirs = mirror.parents(merge)
    with three_way(mirror, _merge_bases(mirror, ours, theirs), ours, theirs) as index:
        return [*index.conflicts]


def _merged_again(mirror: Mirror, tree: Derived, theirs: str) -> str:
    """A conflict that the real merge met too gets its resolution. Nothing is guessed."""
    ours, all_of_theirs = mirror.parents(tree.commit)
    with three_way(mirror, _merge_bases(mirror, ours, theirs), ours, theirs) as trial:
        if conflicts := trial.conflicts:
            with three_way(mirror, _merge_bases(mirror, ours, all_of_theirs), ours, all_of_theirs) as real:
                if unresolved := [path for path in conflicts if not trial.resolve_like(path, real, tree.commit)]:
                    raise ConflictError(tree, unresolved)
        return _commit(trial, ours, theirs)


def _merge_bases(mirror: Mirror, ours: str, theirs: str) -> list[str]:
    return sorted((mirror.ask("merge-base", "--all", ours, theirs) or "").split())


def _commit(index: ThreeWay, *parents: str) -> str:
    mirror = index.mirror
    newest = max(map(int, mirror.git("log", "--no-walk", "--format=%ct", *parents).split()))
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{newest} +0000")
    links = [word for parent in parents for word in ("-p", parent)]
    return mirror.git("commit-tree", index.git("write-tree"), *links, "-m", "Made by Culprit", env=_MADE_BY | dates)
