"""What the goals share: the views of one snapshot, each worked out at most once."""

from dataclasses import dataclass
from functools import cached_property

from app.criteria.reading import undefined_behaviour
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.model.targets import Commit, Release, Sanitizers
from app.planner.commits.bisection import Bisection
from app.planner.commits.search import CommitSearch
from app.planner.example import Example
from app.planner.findings import Answer, Finding, OverBudget
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.snapshot import Snapshot
from app.planner.tasks import Task

Move = list[Task] | OverBudget | Finding | Answer
"""What a goal calls for. A goal that is met returns None."""


@dataclass(frozen=True)
class Case:
    snapshot: Snapshot

    @property
    def spec(self) -> JobSpec:
        return self.snapshot.spec

    @cached_property
    def survey(self) -> Survey:
        return Survey(self.snapshot)

    @cached_property
    def commits(self) -> CommitSearch | None:
        """Once the job's revisions are resolved."""
        return CommitSearch.of(self.snapshot, self.survey) if self.snapshot.ends else None

    @property
    def bisection(self) -> Bisection | None:
        """Once a commit has shown the failure."""
        return self.commits.bisection if self.commits else None

    @cached_property
    def undefined_behaviour(self) -> str | None:
        """As a sanitizer has reported it."""
        checks = (seen.run for seen in self.snapshot.facts.observations if isinstance(seen.target, Sanitizers))
        reports = filter(None, (undefined_behaviour(run.transcript) for run in checks))
        return next(reports, None) if self.spec.sanitize and not self.spec.only else None

    @cached_property
    def verdicts(self) -> Verdicts:
        """On the releases."""
        of_commits = self.bisection.reproduction.criterion if self.bisection else None
        return Verdicts(self.survey, of_commits, bool(self.undefined_behaviour))

    @cached_property
    def failing_release(self) -> Example | None:
        survey = self.survey
        if not (shown := survey.shown):
            return None
        nearest = sorted(survey.nearest_to(shown.on), key=lambda v: abs(version_key(v)[0] - version_key(shown.on)[0]))
        others = tuple(map(Release, filter(None, [survey.good, *nearest])))
        return Example(survey.evidence, shown.criterion, Release(shown.on), others)

    @cached_property
    def failing_commit(self) -> Example | None:
        if not (bisection := self.bisection):
            return None
        good = (Commit(bisection.line.commits[0]),) if bisection.evidence.ends.good else ()
        return Example(bisection.evidence, bisection.reproduction.criterion, bisection.at(bisection.last), good)

    @property
    def earliest_example(self) -> Example | None:
        """A release needs no build. But with nothing except a commit as the bad end, it may fail for another reason."""
        survey, spec = self.survey, self.spec
        is_described = not spec.bad or survey.bad or spec.symptom or survey.samples.has_a_check
        return (self.failing_release if is_described or spec.stop_after == "releases" else None) or self.failing_commit
