"""From a job's ends to a commit: reproduce the failure, narrow the range, and confirm its edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from app.model.targets import Commit, Revert
from app.planner.commits.bisection import Bisection
from app.planner.commits.conclude import conclude, contradicted, suspected
from app.planner.commits.narrow import Contradiction, next_move
from app.planner.commits.reproduce import Attempt, Reproduction, reproduce
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Culprit, Finding, Suspected
from app.planner.ordering.guide import Guide
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, ListCommits, ResolveRevisions, RunTarget, WeighCommits

_TOO_SHORT_TO_WEIGH = 3

CommitMove = list[Probe] | ResolveRevisions | ListCommits | WeighCommits | BuildTarget | RunTarget | Finding


@dataclass(frozen=True)
class CommitSearch:
    evidence: LikeEvidence
    survey: Survey

    @classmethod
    def of(cls, snapshot: Snapshot, survey: Survey) -> Self:
        """In the job's own configuration, unless the stored builds of another can answer."""
        observations = [seen for seen in snapshot.facts.observations if isinstance(seen.target, Commit | Revert)]
        own = cls(LikeEvidence.choose(snapshot, observations, snapshot.configuration), survey)
        for configuration in own._others_to_start_from():
            other = cls(LikeEvidence.choose(snapshot, observations, configuration), survey)
            if other._can_answer:
                return other
        return own

    def _others_to_start_from(self) -> list[str]:
        """The configurations that have the commit at which the search starts, or are about to."""
        snapshot, ends = self.evidence.snapshot, self.evidence.ends
        if ends.bad and snapshot.line:
            start = Commit(snapshot.line.commits[-1])
        elif not ends.bad and not snapshot.spec.seeks_fix:
            start = Commit(ends.tip)
        else:
            return []
        if self.evidence.runs or start in self.evidence.builds.stored or snapshot.spec.metric:
            return []
        having = sorted({build.configuration for build in snapshot.builds if build.target == start})
        return [other for other in dict.fromkeys([*having, *snapshot.kept_up]) if other != snapshot.configuration]

    @property
    def _can_answer(self) -> bool:
        """The failure itself must show there. A mere difference between the ends could be another one."""
        evidence, move = self.evidence, self.move
        if evidence.is_too_slow or (self.bisection and self.bisection.reproduction.is_by_comparison):
            return False
        if isinstance(move, Finding):
            return isinstance(move.reason, Culprit | Suspected)
        if isinstance(move, ListCommits):  # the range must be the one that the job's own builds would search
            return move.newer == evidence.ends.tip and bool(evidence.runs)
        return not isinstance(move, list) or all(map(evidence.is_cheap, move))

    @cached_property
    def _attempt(self) -> Attempt:
        return reproduce(self.evidence, self.survey)

    @cached_property
    def bisection(self) -> Bisection | None:
        """Once a commit has shown the failure."""
        found, line = self._attempt, self.evidence.snapshot.line
        if not (isinstance(found, Reproduction) and line):
            return None
        return Bisection(self.evidence, line, found, Verdicts(self.survey, found.criterion))

    @cached_property
    def guide(self) -> Guide | None:
        return Guide(self.bisection) if self.bisection else None

    @cached_property
    def move(self) -> CommitMove:
        move = self._search() if isinstance(self._attempt, Reproduction) else self._attempt
        if not isinstance(move, Finding):
            return move
        return self._second_opinions(move.unbuilt) or self._once_its_fix_is_sure(move)

    def _search(self) -> CommitMove:
        bisection, guide = self.bisection, self.guide
        assert bisection and guide
        if probes := self._second_opinions([stand_in.given for stand_in in bisection.reproduction.stand_ins]):
            return probes
        if self.evidence.snapshot.hints is None and len(bisection.line) > _TOO_SHORT_TO_WEIGH:
            return WeighCommits(failing=bisection.reproduction.commit)
        if guide.suspect and self.evidence.snapshot.spec.stop_after == "suspect":
            return suspected(bisection, guide.suspect)
        move = next_move(bisection, guide)
        if isinstance(move, list):
            return move
        return contradicted(bisection, move) if isinstance(move, Contradiction) else conclude(bisection)

    def _second_opinions(self, unbuilt: Sequence[str]) -> list[Probe]:
        """Build again what an answer rests on, if its failure may have been the machine's."""
        probes = (Probe(Commit(commit)) for commit in unbuilt if self.evidence.doubts_failure_of(commit))
        return [probe for probe in probes if not self.evidence.over_budget(probe)][:1]

    def _once_its_fix_is_sure(self, finding: Finding) -> CommitMove:
        fixed_in = finding.bracket and finding.bracket.fixed_in
        repeat = self.bisection.releases.repeat_of(fixed_in) if fixed_in and self.bisection else None
        return self.survey.evidence.task_for(repeat) if repeat else finding
