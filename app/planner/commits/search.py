"""From a job's ends to a commit: reproduce the failure, narrow the range, and confirm its edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from app.model.targets import Tree
from app.planner.commits.bisection import Bisection
from app.planner.commits.conclude import conclude, contradicted, suspected
from app.planner.commits.narrow import Contradiction, next_move
from app.planner.commits.reproduce import Attempt, Reproduction, reproduce
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Finding
from app.planner.ordering.guide import Guide
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, ListCommits, OpenMerge, ResolveRevisions, RunTarget, WeighCommits

_TOO_SHORT_TO_WEIGH = 3

CommitMove = list[Probe] | ResolveRevisions | ListCommits | OpenMerge | WeighCommits | BuildTarget | RunTarget | Finding


@dataclass(frozen=True)
class CommitSearch:
    evidence: LikeEvidence
    survey: Survey

    @classmethod
    def of(cls, snapshot: Snapshot, survey: Survey) -> Self:
        """In the job's own configuration, unless the stored builds of another can answer."""
        observations = [seen for seen in snapshot.facts.observations if isinstance(seen.target, Tree)]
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
            start = self.evidence.at(snapshot.line.commits[-1])
        elif not ends.bad and not snapshot.spec.seeks_fix:
            start = self.evidence.at(ends.tip)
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
            return move.has_one_commit
        if isinstance(move, ListCommits):  # the range must be the one that the job's own builds would search
            return move.newer == evidence.ends.tip and bool(evidence.runs)
        return not isinstance(move, list) or all(map(self._settled_evidence.is_cheap, move))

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

    @property
    def guide(self) -> Guide | None:
        """Of the innermost merge that is known to hold the change, if any."""
        return self._descent[0] if self.bisection else None

    @property
    def _settled_evidence(self) -> LikeEvidence:
        return self.guide.bisection.evidence if self.guide else self.evidence

    @cached_property
    def move(self) -> CommitMove:
        move = self._descent[1] if isinstance(self._attempt, Reproduction) else self._attempt
        if not isinstance(move, Finding):
            return move
        return _second_opinions(self._settled_evidence, move.unbuilt) or self._once_its_fix_is_sure(move)

    @cached_property
    def _descent(self) -> tuple[Guide, CommitMove]:
        assert self.bisection
        guides = [Guide(self.bisection)]
        while isinstance(move := _move_by(guides[-1]), Bisection):
            guides.append(Guide(move))
        settled = guides[-1].bisection.settled
        return next(guide for guide in guides if guide.bisection is settled), move

    def _once_its_fix_is_sure(self, finding: Finding) -> CommitMove:
        fixed_in = finding.bracket and finding.bracket.fixed_in
        repeat = self.bisection.releases.repeat_of(fixed_in) if fixed_in and self.bisection else None
        return self.survey.evidence.task_for(repeat) if repeat else finding


def _move_by(guide: Guide) -> CommitMove | Bisection:
    bisection, evidence, suspect = guide.bisection, guide.bisection.evidence, guide.suspect
    if probes := _second_opinions(evidence, [stand_in.given for stand_in in bisection.reproduction.stand_ins]):
        return probes
    if evidence.snapshot.hints is None and len(bisection.line) > _TOO_SHORT_TO_WEIGH:
        return WeighCommits(failing=bisection.at(bisection.last).key)
    if suspect and evidence.snapshot.spec.stop_after == "suspect" and suspect.commit not in bisection.line.merges:
        return suspected(bisection, suspect)
    move = next_move(bisection, guide)
    if isinstance(move, list):
        return move
    return contradicted(bisection, move) if isinstance(move, Contradiction) else conclude(bisection)


def _second_opinions(evidence: LikeEvidence, unbuilt: Sequence[str]) -> list[Probe]:
    """Build again what an answer rests on, if its failure may have been the machine's."""
    probes = (Probe(tree) for tree in map(evidence.at, unbuilt) if evidence.doubts_failure_of(tree))
    return [probe for probe in probes if not evidence.over_budget(probe)][:1]
