"""Which tree is built for each commit of a line."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from app.model.history import Carried, Inside, Line
from app.model.targets import Commit, Derived, Target, Tree, root_of


@dataclass(frozen=True)
class Trees:
    carried: Carried
    line: Line | None = None
    """The job's own. It shows where a carried change would do nothing, so that a stored build can serve."""
    merges: tuple[str, ...] = ()
    """Those that brought the commits, outermost first."""
    ends: Mapping[str, Tree] = field(default_factory=dict)
    """Inside a merge, the first and the last commit give trees that the search around it has already run."""

    def of(self, commit: str) -> Tree:
        if commit in self.ends:
            return self.ends[commit]
        tree: Tree = Commit(commit)
        for merge in reversed(self.merges):
            tree = Derived("merge", merge, tree.key)
        for change in self.carried.revert:
            if not self.line or self.line.holds(commit, change) is not False:
                tree = Derived("revert", change, tree.key)
        for change in self.carried.cherry_pick:
            if not self.line or not self.line.holds(commit, change):
                tree = Derived("pick", change, tree.key)
        return tree

    def commit_of(self, target: Target) -> str | None:
        """None for a target that stands for no commit here."""
        if not isinstance(target, Tree):
            return None
        return next((commit for commit in (*self.ends, root_of(target)) if self.of(commit) == target), None)

    def inside(self, merge: Inside, before: Tree, after: Tree) -> Self:
        """`before` and `after` stand for the merge's first parent, and for the merge."""
        return type(self)(self.carried, None, merge.merges, {merge.commits[0]: before, merge.commits[-1]: after})
