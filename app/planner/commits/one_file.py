"""Holds a search on a project's one failing file against the whole project."""

from dataclasses import dataclass
from functools import cached_property

from app.model.run import Run, Verdict
from app.model.targets import Tree
from app.planner.commits.search import CommitSearch
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Edge, Finding, OverBudget
from app.planner.snapshot import Snapshot
from app.planner.tasks import Task


@dataclass(frozen=True)
class OneFileCheck:
    whole: Snapshot
    small: CommitSearch

    @property
    def is_refuted(self) -> bool:
        """Then the project itself is searched. The builds so far still serve."""
        move, good = self.small.move, self._good_end
        if isinstance(move, Finding) and not move.has_one_commit:
            return True
        if good and self.small.bisection and self.small.evidence.runs_of(good):
            return self.small.bisection.measured[0].verdict != "good" or self._pair_differs
        return self._pair_differs

    @property
    def tasks(self) -> list[Task] | OverBudget:
        """That are still needed for the check."""
        if self.is_refuted:
            return []
        evidence, good = self.small.evidence, self._good_end
        if good and self.small.bisection and not evidence.runs_of(good):
            return evidence.tasks_for([Probe(good)])
        unrun = [Probe(commit) for commit in self.pair if not self._runs_of(commit)]
        return self._evidence.tasks_for(unrun) if unrun else []

    @cached_property
    def pair(self) -> dict[Tree, Verdict]:
        """The culprit and its parent, once they are known."""
        move = self.small.move
        if not (isinstance(move, Finding) and move.bracket and move.bracket.good and move.bracket.bad):
            return {}
        edges: dict[Verdict, Edge] = {"bad": move.bracket.bad, "good": move.bracket.good}
        return {edge.tree: verdict for verdict, edge in edges.items() if not edge.overruled}

    @property
    def _good_end(self) -> Tree | None:
        """Unless the file has passed on a release."""
        evidence, line = self.small.evidence, self.whole.line
        if not (line and evidence.ends.good) or self.small.survey.has_passed or evidence.obstacle_to(line.commits[0]):
            return None
        return evidence.at(line.commits[0])

    @property
    def _pair_differs(self) -> bool:
        """Only the project's build is asked: its tests are not what the job is about."""
        bisection = self.small.bisection
        return bisection is not None and any(
            bisection.reproduction.criterion.judge(Run(steps=run.steps[:1])).verdict != verdict
            for commit, verdict in self.pair.items()
            for run in self._runs_of(commit)
        )

    def _runs_of(self, commit: Tree) -> list[Run]:
        configuration = self.small.evidence.conditions.configuration
        alike = (seen for seen in self.whole.facts.observations if seen.provenance.configuration == configuration)
        return [seen.run for seen in alike if seen.target == commit]

    @cached_property
    def _evidence(self) -> LikeEvidence:
        return LikeEvidence.choose(self.whole, (), self.small.evidence.conditions.configuration, with_gpu=False)
