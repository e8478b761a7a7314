"""A snapshot read as a search: commits become positions, and runs become verdicts."""

from dataclasses import dataclass, replace
from functools import cached_property

from app.domain.evidence import Verdict, release_subject
from app.domain.footing import Footing
from app.domain.history import Line, Release
from app.domain.learning import learn
from app.domain.priors import prior
from app.domain.releases import judge_releases
from app.domain.result import ReleaseVerdict
from app.domain.search import Search
from app.domain.snapshot import Snapshot
from app.domain.verdicts import BySignature, Criterion, Tally


def release_verdicts(snapshot: Snapshot, criterion: Criterion | None) -> tuple[ReleaseVerdict, ...]:
    """A release's crash may be an assertion in our build, so a bad end that is a release teaches its own failure."""
    spec, bad = snapshot.spec, snapshot.ends.bad
    runs = {r.version: snapshot.runs_of(release_subject(r.version)) for r in snapshot.ends.releases}
    teacher = runs.get(bad.release, ()) if bad and bad.release else ()
    taught = learn(spec, teacher)
    if isinstance(criterion, BySignature) and isinstance(taught, BySignature):
        criterion = replace(criterion, failures=criterion.failures + taught.failures)
    elif criterion is None and (spec.bad_when or taught.tally(teacher).bad):
        criterion = taught
    return judge_releases(runs, criterion) if criterion else ()


@dataclass(frozen=True)
class Inquiry:
    snapshot: Snapshot
    line: Line
    footing: Footing

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        runs = self.snapshot.runs
        return {commit: self.footing.criterion.tally(runs[commit]) for commit in runs if commit in self.line.position}

    @cached_property
    def releases(self) -> tuple[ReleaseVerdict, ...]:
        return release_verdicts(self.snapshot, self.footing.criterion)

    @cached_property
    def search(self) -> Search:
        snapshot, position = self.snapshot, self.line.position
        last = position[self.footing.anchor]
        weights = prior(last + 1, self._release_positions(last), snapshot.ends.good is not None)
        # A user's verdicts are certain, so they move the ends.
        overrule = {
            position[c]: verdict for c, verdict in snapshot.ends.overrule.items() if position.get(c, last) < last
        }
        good = max((p for p, verdict in overrule.items() if verdict == "good"), default=-1)
        bad = min((p for p, verdict in overrule.items() if verdict == "bad" and p > good), default=last)
        weights[: good + 1] = weights[bad + 1 :] = 0
        in_range = {c: p for c in {*snapshot.builds, *self.tallies} if good < (p := position.get(c, -1)) <= last}
        return Search(
            weights,
            tallies={p: self.tallies[c] for c, p in in_range.items() if c in self.tallies and p not in overrule},
            unbuildable={p for c, p in in_range.items() if snapshot.unbuildable(c)}
            | {p for p, verdict in overrule.items() if verdict == "skip"},
            overruled={good, bad} - {-1, last},
            stored={p for c, p in in_range.items() if not snapshot.needs_build(c) and not snapshot.unbuildable(c)},
        )

    def place_of(self, release: Release) -> int | None:
        """Release tags are not on main: a release that is not on the line stands at its branch point."""
        return self.line.position.get(release.commit, self.line.position.get(release.branch_point))

    def candidates(self, good: int, bad: int) -> tuple[str, ...]:
        """The commits, oldest first, that could have made the change between two positions."""
        good, commits = max(good, 0), self.line.commits
        return tuple(commits[good:bad][::-1] if self.snapshot.spec.find == "fix" else commits[good + 1 : bad + 1])

    def _release_positions(self, last: int) -> list[tuple[int, Verdict]]:
        verdicts = {release.version: release.verdict for release in self.releases}
        places = ((self.place_of(r), verdicts.get(r.version)) for r in self.snapshot.ends.releases)
        return [(place, verdict) for place, verdict in places if verdict and place is not None and place < last]
