"""The like evidence laid out on the line of commits, and what it says about where the change lies."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from app.criteria.criterion import Tally
from app.model.history import End, Inside, Line, ReleaseTag
from app.model.run import Verdict
from app.model.spec import Overrule
from app.model.targets import Target, Tree
from app.planner.commits.belief import Belief, Weights
from app.planner.commits.priors import prior
from app.planner.commits.reproduce import Reproduction
from app.planner.evidence import LikeEvidence
from app.planner.ordering.hints import Hints
from app.planner.releases.verdicts import Verdicts

T = TypeVar("T")


class Window(NamedTuple):
    """The change lies after the position `good` (-1 if nothing good was found), up to `bad`."""

    good: int
    bad: int

    def holds(self, position: int) -> bool:
        """Between its edges."""
        return self.good < position < self.bad

    @property
    def is_a_pair(self) -> bool:
        """Its edges are a good and a bad neighbour."""
        return self.good >= 0 and self.bad - self.good == 1


@dataclass(frozen=True)
class Bisection:
    evidence: LikeEvidence
    line: Line
    reproduction: Reproduction
    releases: Verdicts
    outer: "Bisection | None" = None
    """For a search inside a merge: the one that found the merge."""
    inside: Inside | None = None

    def within(self, inside: Inside, hints: Hints) -> "Bisection":
        """The search among what a merge brought. That merge is the last step of the window."""
        evidence, snapshot, line = self.evidence, self.evidence.snapshot, inside.line(self.line.is_backwards)
        around = self.at(self.window.bad - 1), self.at(self.window.bad)
        trees = evidence.trees.inside(inside, *snapshot.spec.in_time(*around))
        # Both ends were tried, so what the user said of commits outside the merge is not needed here.
        overrule = {commit: said for commit, said in evidence.ends.overrule.items() if commit not in trees.ends}
        good, bad = End(commit=line.commits[0]), End(commit=line.commits[-1])
        ends = evidence.ends.model_copy(update={"good": good, "bad": bad, "releases": (), "overrule": overrule})
        view = replace(evidence, snapshot=replace(snapshot, ends=ends, line=line, hints=hints), merged=trees)
        return Bisection(view, line, Reproduction(bad.commit, self.reproduction.criterion), self.releases, self, inside)

    @property
    def levels(self) -> "list[Bisection]":
        """From the job's own line to this one."""
        return [*(self.outer.levels if self.outer else ()), self]

    @property
    def settled(self) -> "Bisection":
        """The innermost level that is known to hold the change. A merge does once something in it is good."""
        return self.outer.settled if self.outer and self.window.good < 0 else self

    @cached_property
    def last(self) -> int:
        """The search ends at the failing commit that it started from."""
        return self.line.position[self.reproduction.commit]

    def at(self, position: int) -> Tree:
        return self.evidence.at(self.line.commits[position])

    def on_line(self, by_target: Mapping[Target, T]) -> dict[int, T]:
        return self._by_position(self.evidence.by_commit(by_target))

    def _by_position(self, by_commit: Mapping[str, T]) -> dict[int, T]:
        position = self.line.position
        return {position[commit]: value for commit, value in by_commit.items() if commit in position}

    @cached_property
    def measured(self) -> dict[int, Tally]:
        """Of every position that was run."""
        return {p: self.reproduction.criterion.tally(runs) for p, runs in self.on_line(self.evidence.runs).items()}

    @cached_property
    def overrules(self) -> dict[int, Overrule]:
        given = self._by_position(self.evidence.ends.overrule)
        return {position: verdict for position, verdict in given.items() if position < self.last}

    @cached_property
    def certain(self) -> Window:
        """The user's verdicts are certain, so they move the ends."""
        good = max((p for p, verdict in self.overrules.items() if verdict == "good"), default=-1)
        bad = min((p for p, verdict in self.overrules.items() if verdict == "bad" and p > good), default=self.last)
        return Window(good, bad)

    @cached_property
    def tallies(self) -> dict[int, Tally]:
        """Those that count."""
        in_range = range(self.certain.good + 1, self.last + 1)
        return {p: tally for p, tally in self.measured.items() if p in in_range and p not in self.overrules}

    @cached_property
    def unrunnable(self) -> set[int]:
        skipped = {position for position, verdict in self.overrules.items() if verdict == "skip"}
        return skipped | {*self.on_line(self.evidence.builds.errors), *self.on_line(self.evidence.conflicts)}

    @cached_property
    def stored(self) -> set[int]:
        """Positions that cost no build."""
        return self.on_line(self.evidence.builds.stored).keys() - self.unrunnable

    @cached_property
    def prior(self) -> Weights:
        """That each position is the first bad one. Position 0 stands for "nothing in the range is good"."""
        weights = prior(self.last + 1, self._release_positions(), self.evidence.ends.good is not None)
        weights[: self.certain.good + 1] = weights[self.certain.bad + 1 :] = 0
        if self.outer and self.certain.good < 0:
            # The outer search is asked again before each move here. Unless it has shown the first to be good,
            # the change is as likely to lie before the merge as in it.
            weights[0] = 0 if self.outer.window.is_a_pair else 1
        return weights

    @cached_property
    def judged(self) -> dict[int, Tally]:
        """Inside a merge, each end gets all runs on its side of that. They show how steady the failure is."""
        judged = {position: tally for position, tally in self.tallies.items() if tally.verdict != "other"}
        if outer := self.outer:
            for end, is_bad_side in ((0, False), (self.last, True)):
                side = [tally for p, tally in outer.judged.items() if (p >= outer.window.bad) == is_bad_side]
                if side and end in judged:
                    judged[end] = Tally(sum(tally.bad for tally in side), sum(tally.good for tally in side))
        return judged

    @cached_property
    def belief(self) -> Belief:
        return Belief(self.prior, self.judged | dict.fromkeys({*self.certain} - {-1, self.last}, Tally()))

    @cached_property
    def window(self) -> Window:
        """The likeliest one between two neighbouring verdicts."""
        return Window(*self.belief.edges(self.belief.best, self.belief.best))

    @property
    def confidence(self) -> float:
        """In the window, if the change lies on this line."""
        return float(self.belief.probability[self.belief.best])

    @property
    def is_flaky(self) -> bool:
        return any(tally.bad and tally.good for level in self.levels for tally in level.tallies.values())

    def untestable_in(self, window: Window) -> list[int]:
        """For a window that holds no verdict of good or bad."""
        return sorted(filter(window.holds, {*self.unrunnable, *self.tallies}))

    def candidates(self, window: Window) -> tuple[str, ...]:
        """The commits, oldest first, that could have made the change."""
        return self.line.changes_between(max(window.good, 0), window.bad)

    def place_of(self, tag: ReleaseTag) -> int | None:
        """Release tags are not on main: a release that is not on the line stands at its branch point."""
        return self.line.position.get(tag.commit, self.line.position.get(tag.branch_point))

    def _release_positions(self) -> list[tuple[int, Verdict]]:
        snapshot = self.evidence.snapshot
        verdicts = {release.version: release.verdict for release in self.releases.rows}
        places = [(self.place_of(tag), verdicts.get(tag.version)) for tag in self.evidence.ends.releases]
        places += [(self.line.position[each.commit], self.releases.of_archive(each)) for each in snapshot.archived]
        return [(place, verdict) for place, verdict in places if verdict and place is not None and place < self.last]
