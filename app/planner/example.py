"""A toolchain that shows the failure: what finding the pass and reducing the input work on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from app.criteria.criteria import Criterion
from app.model.evidence import Run
from app.model.revisions import version_key
from app.model.targets import Commit, Release, Target
from app.planner.commit_stage import CommitStage
from app.planner.evidence import LikeEvidence, Probe
from app.planner.release_stage import Lesson, ReleaseStage
from app.planner.snapshot import Snapshot
from app.planner.tasks import BuildTarget, FindPass, OnToolchain, ReduceInput


@dataclass(frozen=True)
class Example:
    evidence: LikeEvidence
    criterion: Criterion
    target: Commit | Release
    maybe_good: tuple[Commit | Release, ...]
    """Toolchains to hold it against, the best first."""

    @classmethod
    def among_releases(cls, stage: ReleaseStage) -> Self | None:
        if not isinstance(stage.lesson, Lesson):
            return None
        releases, criterion = stage.releases, stage.lesson.criterion
        for version in filter(None, [releases.bad, *reversed(releases.versions)]):
            if criterion.tally(stage.evidence.runs_of(Release(version))).bad:
                others = [releases.good, *sorted(releases.nearest_to(version), key=_distance_from(version))]
                return cls(stage.evidence, criterion, Release(version), tuple(map(Release, filter(None, others))))
        return None

    @classmethod
    def among_commits(cls, stage: CommitStage) -> Self | None:
        if not stage.bisection:
            return None
        failing, good = (
            stage.bisection.reproduction,
            stage.bisection.line.commits[:1] if stage.evidence.ends.good else [],
        )
        return cls(stage.evidence, failing.criterion, Commit(failing.commit), tuple(map(Commit, good)))

    @classmethod
    def of(cls, snapshot: Snapshot, target: Target | None = None) -> Self | None:
        """Of the same kind as the target. Without one, a commit is preferred."""
        releases = ReleaseStage.of(snapshot)
        if isinstance(target, Release) or not snapshot.ends:
            return cls.among_releases(releases)
        return cls.among_commits(CommitStage.of(snapshot, releases)) or (
            None if target else cls.among_releases(releases)
        )

    @property
    def run(self) -> Run:
        return next(run for run in self.evidence.runs_of(self.target) if self.criterion.judge(run).verdict == "bad")

    @property
    def good(self) -> Commit | Release | None:
        """The job's good end if that is a commit, else the nearest release that has passed."""
        passed = (each for each in self.maybe_good if isinstance(each, Commit) or self._has_passed(each))
        return next(passed, None)

    def _has_passed(self, target: Target) -> bool:
        return self.criterion.tally(self.evidence.runs_of(target)).verdict == "good"

    @property
    def is_flaky(self) -> bool:
        return bool(self.criterion.tally(self.evidence.runs_of(self.target)).good)

    def to_find_the_pass(self, seconds: float) -> FindPass | BuildTarget:
        task = self.evidence.task_for(Probe(self.target))
        return task if isinstance(task, BuildTarget) else FindPass(**_toolchain(task).model_dump(), seconds=seconds)

    def to_reduce(self, seconds: float) -> ReduceInput | BuildTarget | list[Probe]:
        """First finds a good toolchain, if there is one."""
        bad = self.evidence.task_for(Probe(self.target))
        if isinstance(bad, BuildTarget):
            return bad
        evidence = replace(self.evidence, on=bad.on)  # one node needs both
        lost = {*evidence.snapshot.given_up, *evidence.builds.errors}
        for target in (target for target in self.maybe_good if target not in lost):
            if not evidence.runs_of(target):
                return [Probe(target)]
            if self._has_passed(target):
                good = evidence.task_for(Probe(target))
                if isinstance(good, BuildTarget):
                    return good
                return ReduceInput(**_toolchain(bad).model_dump(), seconds=seconds, good=_toolchain(good))
        return ReduceInput(**_toolchain(bad).model_dump(), seconds=seconds)


def _toolchain(task: OnToolchain) -> OnToolchain:
    return OnToolchain(target=task.target, configuration=task.configuration, on=task.on, digest=task.digest)


def _distance_from(version: str) -> Callable[[str], int]:
    return lambda other: abs(version_key(other)[0] - version_key(version)[0])
