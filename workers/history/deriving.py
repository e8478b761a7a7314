"""Makes a tree from commits: a revert, a pick, or a merge with another second parent. Each is one three-way merge.

The result is a commit that no branch holds. It has its true parents, so git knows what it holds.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from app.model.targets import Commit, Derived, Tree, tree_of
from workers.history.mirror import Mirror
from workers.history.repository import GitError

_NAMED_FILES = 3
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
        more = f" and {len(files) - _NAMED_FILES} more" if files[_NAMED_FILES:] else ""
        super().__init__(f"{what} conflicts in {', '.join(files[:_NAMED_FILES])}{more}")


@dataclass(frozen=True)
class _Index:
    """Of its own, so that a conflict touches no workspace."""

    mirror: Mirror
    folder: Path

    def git(self, *arguments: str, lines: Sequence[str] = ()) -> str:
        env = {"GIT_INDEX_FILE": f"{self.folder}.index", "GIT_WORK_TREE": str(self.folder)}
        return self.mirror.repository.git(*arguments, lines=lines, env=env, cwd=self.folder)

    @property
    def conflicts(self) -> list[str]:
        entries = self.git("ls-files", "-z", "--unmerged").split("\0")
        return sorted({entry.partition("\t")[2] for entry in entries if entry})

    def take(self, files: Sequence[str], other: "_Index") -> None:
        """As they are there, which may be absent."""
        self.git("update-index", "--force-remove", "--", *files)
        entries = other.git("--literal-pathspecs", "ls-files", "--stage", "--", *files)
        self.git("update-index", "--index-info", lines=entries.splitlines())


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
    with _three_way(mirror, [before], base, after) as index:
        if conflicts := index.conflicts:
            raise ConflictError(tree, conflicts)
        return _commit(index, base)


def conflicts_of(mirror: Mirror, merge: str) -> list[str]:
    """The files in which its author had to choose."""
    ours, theirs = mirror.parents(merge)
    with _three_way(mirror, _merge_bases(mirror, ours, theirs), ours, theirs) as index:
        return index.conflicts


def _merged_again(mirror: Mirror, tree: Derived, theirs: str) -> str:
    """A file that conflicts is taken from the real merge, without what that merged later. Nothing is guessed."""
    ours, all_of_theirs = mirror.parents(tree.commit)
    bases = _merge_bases(mirror, ours, theirs)
    with _three_way(mirror, bases, ours, theirs) as index:
        if conflicts := index.conflicts:
            # If their side has merged ours since, taking the later commits out would take out some of ours too.
            if bases != _merge_bases(mirror, ours, all_of_theirs):
                raise ConflictError(tree, conflicts)
            with _three_way(mirror, [all_of_theirs], tree.commit, theirs) as resolved:
                if unresolved := sorted({*conflicts} & {*resolved.conflicts}):
                    raise ConflictError(tree, unresolved)
                index.take(conflicts, resolved)
        return _commit(index, ours, theirs)


@contextmanager
def _three_way(mirror: Mirror, bases: Sequence[str], ours: str, theirs: str) -> Iterator[_Index]:
    with TemporaryDirectory(dir=mirror.path.parent) as scratch:
        (index := _Index(mirror, Path(scratch, "files"))).folder.mkdir()
        index.git("read-tree", ours)
        try:
            index.git("-c", "merge.directoryRenames=true", "merge-recursive", *bases, "--", ours, theirs)
        except GitError as error:
            if error.code != 1 or not index.conflicts:
                raise
        yield index


def _merge_bases(mirror: Mirror, ours: str, theirs: str) -> list[str]:
    return sorted((mirror.ask("merge-base", "--all", ours, theirs) or "").split())


def _commit(index: _Index, *parents: str) -> str:
    mirror = index.mirror
    newest = max(map(int, mirror.git("log", "--no-walk", "--format=%ct", *parents).split()))
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), f"@{newest} +0000")
    links = [word for parent in parents for word in ("-p", parent)]
    return mirror.git("commit-tree", index.git("write-tree"), *links, "-m", "Made by Culprit", env=_MADE_BY | dates)
