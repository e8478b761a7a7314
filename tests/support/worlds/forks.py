"""Forks, on the machines of `MachineWorld`: merges that nest, conflict or hold a mistake, and carried changes.

A tree is the set of the changes that it holds. It behaves in the new way once it holds all that the failure needs.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from app.model.history import Carried, End, Ends, Inside, Line
from app.model.targets import Commit, Tree, tree_of
from app.planner.ordering.hints import Hints
from app.planner.snapshot import Snapshot
from app.planner.tasks import OpenMerge, Task
from tests.support.simulation import Outcome, commit_at, snapshot_of
from tests.support.worlds.machines import MachineWorld

DEEPEST = 3


class Change(NamedTuple):
    commit: str
    part: str = "all"
    """Of a merge: "own" or "resolution"."""


@dataclass
class Merge:
    ours: str
    theirs: list[str]
    """From the commit that they start at."""
    has_own_change: bool
    conflicting: Change | None = None
    resolved_from: Change | None = None
    """The real resolution fits once this is merged too."""


@dataclass
class History:
    holds: dict[str, frozenset[Change]] = field(default_factory=dict)
    parent: dict[str, str] = field(default_factory=dict)
    merges: dict[str, Merge] = field(default_factory=dict)
    brought_by: dict[str, tuple[str, ...]] = field(default_factory=dict)
    order: list[Change] = field(default_factory=list)
    """In which the fork's line gets them."""


class ForkWorld(MachineWorld):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        luck, self.history = self.luck, History({commit_at(0): frozenset()})
        self._ids = map(commit_at, range(1000, 10**6))
        self.length = min(self.length, 20)
        self.top = self._grow([commit_at(0)], [commit_at(index) for index in range(1, self.length)], ())
        order = self.history.order
        plain = [change for change in order if change.part == "all"]
        of_merges = [change for change in order if change.part != "all"]
        self.needs = {luck.choice(of_merges if of_merges and luck.random() < 0.3 else plain)}
        if luck.random() < 0.5:
            self.needs.add(luck.choice(order))
        self.broken = self._break([change for change in plain if change not in self.needs])
        carry = luck.choice([{}, {}, {"revert": 0}, {"cherry_pick": 1}]) if self.broken else {}
        self.carried = Carried(**{how: (self.broken[which].commit,) for how, which in carry.items()})
        self.builds_unmerged = luck.random() < 0.8
        self.builds = [b for b in self.builds if b.target.key in self.top and self.behaves(b.target) != "unbuildable"]

    def _grow(self, line: list[str], names: list[str], within: tuple[str, ...]) -> list[str]:
        history, luck = self.history, self.luck
        for commit in names:
            history.parent[commit], history.brought_by[commit] = line[-1], within
            if len(within) < DEEPEST and luck.random() < 0.5 / (1 + 2 * len(within)):
                history.holds[commit] = self._merge(commit, line, within)
            else:
                history.order.append(Change(commit))
                history.holds[commit] = history.holds[line[-1]] | {Change(commit)}
            line.append(commit)
        return line

    def _merge(self, commit: str, line: list[str], within: tuple[str, ...]) -> frozenset[Change]:
        history, luck = self.history, self.luck
        start, names = len(history.order), [next(self._ids) for _ in range(luck.choice([1, 3, 8, 20]))]
        theirs = self._grow([luck.choice([commit_at(0), *line])], names, (*within, commit))
        history.merges[commit] = merge = Merge(line[-1], theirs, has_own_change=luck.random() < 0.3)
        if luck.random() < 0.5:
            brought = [change for change in history.order[start:] if change.part == "all"]
            first = luck.randrange(len(brought))
            merge.conflicting, merge.resolved_from = brought[first], luck.choice([brought[first], *brought[first:][:4]])
            history.order.insert(history.order.index(merge.resolved_from) + 1, Change(commit, "resolution"))
        own = [Change(commit, "own")] if merge.has_own_change else []
        history.order += own
        return self._merged(commit, history.holds[theirs[-1]]) | {*own}

    def _merged(self, commit: str, theirs: frozenset[Change]) -> frozenset[Change] | None:
        merge = self.history.merges[commit]
        both = self.history.holds[merge.ours] | theirs
        if merge.conflicting not in theirs:
            return both
        return both | {Change(commit, "resolution")} if merge.resolved_from in theirs else None

    def _break(self, innocent: list[Change]) -> tuple[Change, Change] | None:
        """The change that breaks the build, and its repair."""
        if len(innocent) < 2 or self.luck.random() < 0.6:
            return None
        start = self.luck.randrange(len(innocent) - 1)
        return innocent[start], self.luck.choice(innocent[start + 1 :][:8])

    def changes_in(self, tree: Tree) -> frozenset[Change] | None:
        """None for a conflict."""
        history = self.history
        if isinstance(tree, Commit):
            return history.holds[tree.hash]
        if (base := self.changes_in(tree_of(tree.base))) is None:
            return None
        if tree.kind == "merge":
            return self._merged(tree.commit, base)
        change = history.holds[tree.commit] - history.holds[history.parent[tree.commit]]
        if tree.kind == "revert":
            return base - change
        met = (merge for merge in history.merges.values() if merge.conflicting in change - base)
        return None if any(history.holds[merge.ours] <= base for merge in met) else base | change

    def behaves(self, target: Tree) -> str:
        if (changes := self.changes_in(target)) is None:
            return "conflicts"
        is_unmerged = isinstance(target, Commit) and target.hash not in self.top
        if is_unmerged and not self.builds_unmerged:
            return "unbuildable"
        if self.broken and self.broken[0] in changes and self.broken[1] not in changes:
            return "unbuildable"
        return self._verdict(changes)

    def _verdict(self, changes: frozenset[Change]) -> str:
        return "bad" if (self.needs <= changes) != self.spec.seeks_fix else "good"

    def prepare(self, task: Task, snapshot: Snapshot) -> Snapshot:
        if not isinstance(task, OpenMerge):
            return super().prepare(task, snapshot)
        merge = self.history.merges[commit := task.merges[-1]]
        inside = Inside(
            merges=task.merges,
            commits=(*merge.theirs, *[commit] * merge.has_own_change),
            inner_merges=self.history.merges.keys() & merge.theirs[1:],
            conflicts=("a.cpp",) if merge.conflicting else (),
        )
        return replace(snapshot, opened={**snapshot.opened, commit: (inside, Hints())})

    def play(self) -> tuple[Outcome, list[str]]:
        self.line = line = Line.of(self.top, self.spec.seeks_fix, self.history.merges.keys() & self.top)
        good, bad = End(commit=line.commits[0]), End(commit=line.commits[-1])
        outcome = self.live(snapshot_of(self.spec, Ends(good=good, bad=bad, tip=self.top[-1], carried=self.carried)))
        return outcome, [*self._falsehoods(outcome)]

    def _falsehoods(self, outcome: Outcome) -> Iterator[str]:
        found, history = outcome.conclusion, self.history
        last = max(self.needs, key=history.order.index)
        if found.commit and found.commit != last.commit:
            yield "a wrong commit"
        elif found.commit and found.merges != history.brought_by[last.commit]:
            yield "wrong merges"
        elif found.commit and found.cause not in (None, self._cause(last)):
            yield "a wrong cause"
        # A merge that the search has not entered stands for all that it brought.
        holders = {last.commit, *(merge for merge in history.brought_by[last.commit] if merge not in found.merges)}
        if found.kind == "range" and found.good and not holders & {*found.candidates}:
            yield "a range without the culprit"
        if found.carried != self.carried:
            yield "other changes than those that were carried"

    def _cause(self, last: Change) -> str:
        if last.part != "all":
            return "merge"
        holds = self.history.holds
        older, newer = (self._verdict(holds[commit]) for commit in (self.history.parent[last.commit], last.commit))
        return "upstream" if older != newer else "with_fork"
