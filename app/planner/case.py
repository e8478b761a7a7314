"""What the goals share: the views of one snapshot, each worked out at most once."""

from dataclasses import dataclass, replace
from functools import cached_property

from app.criteria.gaps import why_void
from app.criteria.reading import undefined_behaviour
from app.model.builds.needs import Inputs, needs_of, with_used_tools
from app.model.evidence import Observation
from app.model.nodes import Requirements
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.model.targets import Release, Sanitizers
from app.model.usage import Usage
from app.planner.commits.bisection import Bisection
from app.planner.commits.one_file import OneFileCheck
from app.planner.commits.search import CommitSearch
from app.planner.example import Example
from app.planner.findings import Answer, Finding, OverBudget
from app.planner.releases.survey import Survey
from app.planner.releases.verdicts import Verdicts
from app.planner.snapshot import Snapshot
from app.planner.tasks import Candidate, Task

Move = list[Task] | OverBudget | Finding | Answer
"""What a goal calls for. A goal that is met returns None."""


@dataclass(frozen=True)
class Case:
    snapshot: Snapshot

    @property
    def spec(self) -> JobSpec:
        return self.snapshot.spec

    @cached_property
    def unmet_usage(self) -> Usage | None:
        """All that the runs have used, if that is more than the job's setup gives them."""
        setup, spec = self.snapshot.setup, self.spec
        usage = setup.usage.after(seen.run for seen in self._on_revisions)
        if usage == setup.usage or setup.recipe.name != "llvm":
            return None
        if usage.gpu and not (setup.usage.gpu or Requirements.of(spec, setup.placement).gpus):
            return usage
        have = setup.recipe.needs
        needs = needs_of(with_used_tools(spec, usage), usage.commands, Inputs(backends=frozenset(have.backends)))
        return None if needs.is_within(have) else usage

    @property
    def calls_nothing(self) -> bool:
        """The job gets through without LLVM, as a project does that has chosen another compiler."""
        setup, runs = self.snapshot.setup, [seen.run for seen in self._on_revisions]
        if setup.scouts is None or setup.recipe.name != "llvm" or self.spec.lit or any(run.calls for run in runs):
            return False
        return any(run.steps[0].succeeded and not why_void(run, ()) for run in runs)

    @property
    def _on_revisions(self) -> list[Observation]:
        return [seen for seen in self.snapshot.facts.observations if not isinstance(seen.target, Sanitizers)]

    @cached_property
    def one_file(self) -> "Case | None":
        """The same job on the one file of its project that fails."""
        snapshot, found = self.snapshot, self.snapshot.one_file
        if not (found and found.command) or snapshot.candidate:
            return None
        spec = self.spec.on_one_file(found.command)
        candidate = Candidate(reproducer=spec.reproducer, recipe=snapshot.recipe, files=found.files)
        return Case(replace(snapshot, spec=spec, candidate=candidate))

    @cached_property
    def one_file_check(self) -> OneFileCheck | None:
        search = self.one_file.commits if self.one_file and not self.spec.only else None
        return OneFileCheck(self.snapshot, search) if search else None

    @cached_property
    def searched(self) -> "Case":
        """The one whose runs are made on the commits."""
        is_refuted = self.one_file_check and self.one_file_check.is_refuted
        return self.one_file if self.one_file and not is_refuted else self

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
        good = (bisection.at(0),) if bisection.evidence.ends.good else ()
        return Example(bisection.evidence, bisection.reproduction.criterion, bisection.at(bisection.last), good)

    @property
    def earliest_example(self) -> Example | None:
        """A release needs no build. But with nothing except a commit as the bad end, it may fail for another reason."""
        serves = not self.spec.bad or self.survey.knows_the_failure or self.spec.stop_after == "releases"
        return (self.failing_release if serves else None) or self.failing_commit
