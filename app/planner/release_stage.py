"""A job's first stage: a verdict on each prebuilt release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from app.criteria.comparisons import ByQuotedCode, ByReference, differ
from app.criteria.criteria import ByRules, BySignature, Criterion
from app.criteria.learning import (
    SAMPLES_PER_END,
    MoreRuns,
    NoCriterion,
    accepts_invalid,
    compares_ends,
    learn,
    learn_from_ends,
    may_exit_0,
)
from app.criteria.releases import judge_releases, needs_assertions
from app.criteria.symptoms import is_about_assertions
from app.model.evidence import Run
from app.model.history import ReleaseList
from app.model.result import ReleaseVerdict
from app.model.spec import JobSpec, SymptomKind
from app.model.targets import Release
from app.planner.evidence import LikeEvidence, Probe
from app.planner.findings import Finding, GuessedGood, ReleasesJudged
from app.planner.snapshot import Snapshot


class Lesson(NamedTuple):
    criterion: Criterion
    guess: GuessedGood | None = None
    why_none: NoCriterion | None = None
    """Why the bad end taught nothing. The criterion then knows only the job's rules, and what passes."""


@dataclass(frozen=True)
class ReleaseStage:
    evidence: LikeEvidence
    spec: JobSpec
    releases: ReleaseList

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        observations = (seen for seen in snapshot.observations if isinstance(seen.target, Release))
        return cls(
            LikeEvidence.choose(snapshot, observations, snapshot.configuration), snapshot.spec, snapshot.releases
        )

    @cached_property
    def probes(self) -> list[Probe]:
        """Those that teach the failure come first, so that the other verdicts can be shown as they arrive."""
        first = self._repeats(self.lesson.criterion) if isinstance(self.lesson, Lesson) else self.lesson
        return [*first, *(probe for probe in self._untried if probe.target not in {each.target for each in first})]

    @cached_property
    def lesson(self) -> Lesson | list[Probe]:
        bad = self.releases.bad
        taught = self._from_ends(bad) if bad and self._is_available(bad) else None
        # A report may be wrong about its versions, and an assertion may show as a crash on other releases alone.
        looks_further = self.spec.symptom or is_about_assertions(self.spec)
        if isinstance(taught, list) or (taught and not (taught.why_none and looks_further)):
            return taught
        return self._from_newest_failure() or taught or Lesson(learn(self.spec, []))

    def verdicts(self, of_commits: Criterion | None = None) -> tuple[ReleaseVerdict, ...]:
        """By the commits' criterion once there is one. Their assertion may be a release's crash, so that counts too."""
        taught = self.lesson.criterion if isinstance(self.lesson, Lesson) else None
        criterion = of_commits or taught
        if isinstance(of_commits, BySignature | ByRules) and isinstance(taught, BySignature):
            own = of_commits.failures if isinstance(of_commits, BySignature) else ()
            is_claimed = self.releases.bad or self.spec.symptom or self.spec.bad_when
            criterion = replace(
                taught, failures=own + taught.failures * bool(is_claimed), tolerated=of_commits.tolerated
            )
        runs = {version: self._runs(version) for version in self.releases.versions}
        verdicts = {verdict.version: verdict for verdict in judge_releases(runs, criterion)} if criterion else {}
        if criterion is taught and self._cannot_tell:
            untold = {"verdict": "other", "reason": "exits 0, and nothing tells whether its output is the wrong one"}
            verdicts |= {v: each.model_copy(update=untold) for v, each in verdicts.items() if each.verdict == "good"}
        for version in self.releases.versions:
            if version not in verdicts and (lost := self.evidence.snapshot.given_up.get(Release(version))):
                verdicts[version] = ReleaseVerdict(version=version, verdict="other", reason=lost.message)
        return tuple(verdicts[version] for version in self.releases.versions if version in verdicts)

    @property
    def _cannot_tell(self) -> bool:
        """The report says that the output is wrong, and no two releases differ in it."""
        criterion = self.lesson.criterion if isinstance(self.lesson, Lesson) else None
        if isinstance(criterion, ByQuotedCode):
            return not self.failing()
        is_blind = isinstance(criterion, BySignature) and not criterion.failures
        is_said_to_fail = self._kind == "any" or (self.spec.symptom and self.spec.symptom.program_fails)
        return is_blind and not is_said_to_fail and may_exit_0(self.spec)

    @property
    def _kind(self) -> SymptomKind:
        return self.spec.symptom.kind if self.spec.symptom else "any"

    @property
    def failure(self) -> str | None:
        return self.lesson.criterion.describe() or None if isinstance(self.lesson, Lesson) else None

    @property
    def remarks(self) -> tuple[GuessedGood, ...]:
        return (self.lesson.guess,) if isinstance(self.lesson, Lesson) and self.lesson.guess else ()

    def finding(self) -> Finding:
        assert isinstance(self.lesson, Lesson)
        ends, recipe = (self.releases.good, self.releases.bad), self.evidence.snapshot.recipe
        needs = recipe.needs if recipe.name == "llvm" else None
        blind = needs_assertions(self.lesson.criterion)
        judged = ReleasesJudged(self.verdicts(), *ends, self.lesson.why_none, needs, blind)
        return Finding(judged, remarks=self.remarks)

    def failing(self) -> list[str]:
        """Those that fail by themselves, whether or not in the same way. Oldest first."""
        return [version for version in self.releases.versions if self._own_failure(version)]

    def _own_failure(self, version: str) -> Criterion | None:
        criterion = learn(self.spec, self._runs(version), claimed=False, prebuilt=True)
        return criterion if criterion.tally(self._runs(version)).bad else None

    def _from_newest_failure(self) -> Lesson | list[Probe] | None:
        if isinstance(given := learn(self.spec, [], prebuilt=True), ByRules | ByReference | ByQuotedCode):
            return Lesson(given)
        for version in filter(self._is_available, reversed(self.releases.versions)):
            if not self._runs(version):
                return [Probe(Release(version))]
            if criterion := self._own_failure(version):
                return Lesson(criterion)
        return None

    def _from_ends(self, bad: str) -> Lesson | list[Probe]:
        good = self.releases.good if self.releases.good and self._is_available(self.releases.good) else None
        learned = self._learn(bad, good)
        if isinstance(learned, Criterion | list):
            return Lesson(learned) if isinstance(learned, Criterion) else learned
        if not self.spec.metric and compares_ends(self.spec, self._runs(bad)):
            if not good and self._untried:
                return self._untried
            if found := self._from_difference(bad, good):
                return found
        return Lesson(learn(self.spec, [] if self.spec.metric else self._runs(bad), prebuilt=True), why_none=learned)

    def _from_difference(self, bad: str, good: str | None) -> Lesson | list[Probe] | None:
        """No commit is blamed on it, so the good end may be guessed: the nearest release that behaves differently."""
        example = self._runs(bad)[0]
        others = [good] if good else list(filter(self._is_available, self.releases.nearest_to(bad)))
        # Any two releases differ somewhere in their code.
        if not good and self._kind != "wrong-code" and (found := self._from_other_output(bad, others)):
            return found
        for other in filter(self._runs, [] if self.spec.symptom else others):
            if criterion := accepts_invalid(self.spec, example, self._runs(other)[0]):
                return Lesson(criterion, None if good else GuessedGood(other, bad))
        return None

    def _from_other_output(self, bad: str, others: Sequence[str]) -> Lesson | list[Probe] | None:
        for other in others:
            if not self._runs(other) or differ(self._runs(bad)[0], self._runs(other)[0]):
                learned = self._learn(bad, other)
                if isinstance(learned, Criterion):
                    return Lesson(learned, GuessedGood(other, bad))
                if isinstance(learned, list):
                    return learned
        return None

    def _learn(self, bad: str, good: str | None) -> Criterion | NoCriterion | list[Probe]:
        attempts = min(self.spec.budget.attempts, SAMPLES_PER_END)
        good_runs = self._runs(good) if good else None
        learned = learn_from_ends(self.spec, self._runs(bad), good_runs, attempts, prebuilt=True)
        if not isinstance(learned, MoreRuns):
            return learned
        return [Probe(Release(good if learned.end == "good" and good else bad), learned.count)]

    def _repeats(self, criterion: Criterion) -> list[Probe]:
        """Where the bad end fails only now and then, one pass says little."""
        tally = criterion.tally(self._runs(self.releases.bad) if self.releases.bad else ())
        if self.spec.metric or not (tally.bad and tally.good):
            return []
        passes = {version: self._runs(version) for version in self.releases.versions if self._is_available(version)}
        return [
            Probe(Release(version), min(len(runs), missing))
            for version, runs in passes.items()
            if criterion.tally(runs).verdict == "good" and (missing := self.spec.budget.attempts - len(runs)) > 0
        ]

    @property
    def _untried(self) -> list[Probe]:
        versions = filter(self._is_available, reversed(self.releases.versions))
        return [Probe(Release(version)) for version in versions if not self._runs(version)]

    def _runs(self, version: str) -> list[Run]:
        return list(self.evidence.runs_of(Release(version)))

    def _is_available(self, version: str) -> bool:
        return Release(version) not in self.evidence.snapshot.given_up
