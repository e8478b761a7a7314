"""One reproducer's runs on the prebuilt releases, and the failure that they show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from app.criteria.by_output import marks_of
from app.criteria.criterion import Criterion
from app.criteria.failure import ABORTS, Failure
from app.criteria.learner import MoreRuns, comparison_for, criterion_of, learn
from app.criteria.reading import read_failure
from app.criteria.samples import Samples, is_as_quoted
from app.criteria.unlearned import EndName, NoCriterion
from app.model.evidence import Observation
from app.model.revisions import newest_matching, release_in, version_key
from app.model.run import Run
from app.model.spec import JobSpec
from app.model.targets import Archived, Release
from app.planner.evidence import PREBUILT, LikeEvidence, Probe
from app.planner.snapshot import Snapshot
from app.planner.tasks import GivenUp

_ATTEMPTS = 9  # of the release that is said to fail


class Shown(NamedTuple):
    criterion: Criterion
    on: str
    against: str | None = None
    """The release that it was held against, if it exits 0."""


class Unshown(NamedTuple):
    why: NoCriterion | None = None
    """Of the release that was likeliest to fail."""


@dataclass(frozen=True)
class Survey:
    snapshot: Snapshot
    is_likeliest: bool = True
    """A report's other candidates get one run on each release."""

    @property
    def spec(self) -> JobSpec:
        return self.snapshot.spec

    @cached_property
    def evidence(self) -> LikeEvidence:
        """While no node has the job's GPU, the releases still show whether it compiles and links."""
        if self.on_gpu.made or any(map(self.on_gpu.on.met_by, self.snapshot.nodes)):
            return self.on_gpu
        return LikeEvidence.choose(self.snapshot, self._observations, PREBUILT, with_gpu=False)

    @cached_property
    def on_gpu(self) -> LikeEvidence:
        """The same as `evidence`, unless that lacks the job's GPU."""
        return LikeEvidence.choose(self.snapshot, self._observations, PREBUILT)

    @cached_property
    def _observations(self) -> list[Observation]:
        """An earlier job may have run a release with assertions where this one has none, or the reverse."""
        return [
            seen
            for seen in self.snapshot.facts.observations
            if isinstance(seen.target, Archived)
            or (
                isinstance(seen.target, Release) and seen.run.has_assertions == self.has_assertions(seen.target.version)
            )
        ]

    def has_assertions(self, version: str) -> bool:
        return version in self.snapshot.setup.with_assertions

    def runs(self, version: str | None) -> Sequence[Run]:
        return self.evidence.runs_of(Release(version)) if version else ()

    def loss_of(self, version: str) -> GivenUp | None:
        return self.snapshot.facts.given_up.get(Release(version))

    @cached_property
    def _offered(self) -> list[str]:
        chosen = (next((v for v in offer if not self.loss_of(v)), offer[0]) for offer in self.snapshot.setup.offers)
        fetched = (version for version in self.snapshot.setup.archives if self.runs(version) or self.loss_of(version))
        return sorted({*chosen, *fetched}, key=version_key)

    @cached_property
    def archives(self) -> list[str]:
        """Those that can be had, oldest first."""
        return sorted((each for each in self.snapshot.setup.archives if not self.loss_of(each)), key=version_key)

    @cached_property
    def versions(self) -> list[str]:
        """Those that get a verdict, oldest first. The ends are run even if they are not among them."""
        asked = {self._nearest(release_in(text)) for text in self.spec.versions}
        asked |= {*self.snapshot.setup.archives} if asked else set()
        return [version for version in self._offered if version in asked or not asked]

    @cached_property
    def available(self) -> list[str]:
        return [version for version in self.versions if not self.loss_of(version)]

    @cached_property
    def named_ends(self) -> tuple[str | None, str | None]:
        """The good and the bad one, where they are releases."""
        if not (ends := self.snapshot.ends):
            return release_in(self.spec.good), release_in(self.spec.bad)
        return ends.good.release if ends.good else None, ends.bad.release if ends.bad else None

    @cached_property
    def bad(self) -> str | None:
        version = self._nearest(self.named_ends[1])
        return None if not version or self.loss_of(version) else version

    @cached_property
    def good(self) -> str | None:
        version = self._nearest(self.named_ends[0])
        return None if not version or self.loss_of(version) or version == self.bad else version

    def _nearest(self, wanted: str | None) -> str | None:
        """Another of its major stands in for a release that is not prebuilt."""
        if not wanted:
            return None
        offered = [version for version in self._offered if version not in self.snapshot.setup.archives]
        return newest_matching(wanted, offered) or newest_matching(wanted.partition(".")[0], offered)

    @property
    def untried(self) -> list[Probe]:
        return [Probe(Release(version)) for version in reversed(self.available) if not self.runs(version)]

    @cached_property
    def samples(self) -> Samples:
        """With no run yet."""
        return Samples(self.spec, are_releases=True)

    @property
    def knows_the_failure(self) -> bool:
        """The job says which failure it means, or names a release that has it."""
        return bool(self.bad or self.spec.symptom or self.samples.has_a_check)

    @cached_property
    def suspects(self) -> list[str]:
        """The releases on which the failure may be learned, the likeliest first."""
        if self.spec.metric and self.evidence.lacking_gpu:
            return []
        # Only a job that says what its failure is can find it elsewhere than at its bad end.
        if self.spec.metric or (self.bad and not (self.samples.symptom or self.samples.has_a_check)):
            return [self.bad, *self._archives_to_suspect] if self.bad else []
        at_hand = (version for version in reversed(self.available) if version not in self.archives)
        return list(dict.fromkeys(filter(None, [self.bad, *at_hand, *self._archives_to_suspect])))

    @property
    def _archives_to_suspect(self) -> list[str]:
        """For what only assertions may show. Unless the job quotes one, the likeliest archive is enough."""
        if self.spec.metric or self.samples.kind not in ("assertion", "crash", "any"):
            return []
        majors = {version_key(each)[0] for each in self.available if self.has_assertions(each)}
        majors -= {version_key(each)[0] for each in self.archives}
        asserting = [v for v in reversed(self.archives) if self.has_assertions(v) and version_key(v)[0] not in majors]
        likeliest = [each for each in asserting if self.bad and version_key(each)[0] == version_key(self.bad)[0]]
        if self.samples.kind == "assertion":
            return list(dict.fromkeys([*likeliest, *asserting]))
        return (likeliest if self.bad else asserting)[:1]

    @cached_property
    def learned(self) -> Shown | Unshown | list[Probe]:
        first = None
        for version in self.suspects:
            if not isinstance(outcome := self._learn_on(version), Unshown):
                return outcome
            first = first or outcome
        return first or Unshown()

    @property
    def shown(self) -> Shown | None:
        return self.learned if isinstance(self.learned, Shown) else None

    def _learn_on(self, version: str) -> Shown | Unshown | list[Probe]:
        samples = self._samples_on(version)
        criterion = criterion_of(samples)
        if (run := criterion.example(samples.bad)) and (doubt := self._doubt(version, criterion, run)):
            return doubt
        comparison = comparison_for(samples)
        if comparison and run and not self.good and self.untried:  # which of its failures count is yet to be seen
            return self.untried
        if comparison and version != self.suspects[0]:
            samples = replace(samples, good=None)
        learned = self._learn(version, self.good, samples)
        if isinstance(learned, Unshown) and comparison and version == self.bad and not self.good:
            return self.untried or self._with_a_guessed_good(version, samples) or learned
        return learned

    def _learn(self, bad: str, good: str | None, samples: Samples) -> Shown | Unshown | list[Probe]:
        is_patient = bad == self.bad and self.is_likeliest and not self.evidence.lacking_gpu
        learned = learn(samples, min(self.spec.budget.attempts, _ATTEMPTS) if is_patient else 1)
        if isinstance(learned, MoreRuns):
            return [Probe(Release(good if learned.end == "good" and good else bad), learned.count)]
        if not isinstance(learned, Criterion):
            return Unshown(learned)
        return Shown(learned, bad, good if comparison_for(samples) else None)

    def _with_a_guessed_good(self, bad: str, samples: Samples) -> Shown | list[Probe] | None:
        """The nearest release that exits 0 too and prints something else, or the one before, if it finds an error."""
        for other in self.nearest_to(bad):
            run = self.runs(other)[0]
            differs = run.outcome.succeeded and marks_of(run) != marks_of(samples.bad[0])
            if differs or (not run.outcome.succeeded and [other] == self._around(bad)[0][:1]):
                learned = self._learn(bad, other, replace(samples, good=self.runs(other)))
                if not isinstance(learned, Unshown):
                    return learned
        return None

    def _doubt(self, version: str, criterion: Criterion, run: Run) -> Unshown | list[Probe] | None:
        """Before a failure is learned on this release: a reason against that, or the runs that would tell."""
        failure, symptom = criterion.unasked_failure(run), self.spec.symptom
        unquoted = None if failure and symptom and is_as_quoted(failure, symptom) else failure
        is_blind_guess = self.spec.is_guess and self.samples.kind == "any" and not (failure and failure.in_llvm)
        if unquoted and symptom and self._predates_the_input(version):
            return Unshown()
        if is_blind_guess and failure and failure.is_clean_error and version != self.bad:  # it may be the fix
            return Unshown()
        if (criterion.needs_a_contrast or is_blind_guess) and not self._is_ever_good(criterion):
            return self.untried or Unshown()
        if unquoted and unquoted.kind not in (*ABORTS, "timeout", "gpu"):
            return self._doubt_of_an_error(version, criterion, unquoted)
        return None

    def _doubt_of_an_error(self, version: str, criterion: Criterion, error: Failure) -> Unshown | list[Probe] | None:
        """One that is no crash, and not quoted, may be the command's fault, or mean that the release is too old."""
        if error.may_be_the_jobs and (self.spec.is_guess or (error.is_absence and version != self.bad)):
            return Unshown()
        if self.spec.symptom and error.is_compilers and version != self.suspects[0]:  # not where the report puts it
            return Unshown()
        if (error.may_be_the_jobs or self.spec.is_guess) and not self._is_ever_good(criterion):
            return self.untried or Unshown()
        return None

    def _is_ever_good(self, criterion: Criterion) -> bool:
        return any(criterion.tally(self.runs(version)).good for version in self._offered)

    def _predates_the_input(self, version: str) -> bool:
        """The next release refuses it, and a later one takes it. So this one may crash on its mere syntax."""
        failures = [read_failure(runs[0].outcome) for runs in map(self.runs, self._around(version)[1]) if runs]
        refusals = [bool(failure and failure.kind == "rejected") for failure in failures]
        return refusals[:1] == [True] and not all(refusals)

    def _samples_on(self, version: str) -> Samples:
        claims: dict[EndName, bool] = {"good": bool(self.good), "bad": version == self.bad}
        older, newer = self._around(version)
        beside = [*takewhile(self._goes_on_failing, older), *takewhile(self._goes_on_failing, newer)]
        return replace(
            self.samples,
            bad=self.runs(version),
            good=self.runs(self.good) if self.good else None,
            claimed=frozenset(end for end in claims if claims[end]),
            beside=[run for other in beside for run in self.runs(other)],
            newer=[run for other in newer for run in self.runs(other)],
            elsewhere=[run for other in filter(None, [self.good, *older, *newer]) for run in self.runs(other)[:1]],
        )

    def _goes_on_failing(self, version: str) -> bool:
        """One that cannot take the input does not end a stretch of failing releases."""
        failures = [*filter(None, (read_failure(run.outcome) for run in self.runs(version)))]
        if not failures and self.samples.kind == "assertion" and self.snapshot.setup.with_assertions:
            return not self.has_assertions(version)
        return any(failure.kind in ("rejected", "missing") or self.samples.fits(failure) for failure in failures)

    def _around(self, version: str) -> tuple[list[str], list[str]]:
        """The older and the newer releases, the nearest first."""
        key = version_key(version)
        older = [other for other in reversed(self.available) if version_key(other) < key]
        return older, [other for other in self.available if version_key(other) > key]

    def nearest_to(self, version: str) -> list[str]:
        older, newer = self._around(version)
        return older + newer

    @property
    def has_passed(self) -> bool:
        """Some release got to the end of the reproducer."""
        return any(read_failure(run.outcome) is None for runs in self.evidence.runs.values() for run in runs)

    @property
    def likeliest_run(self) -> tuple[str, Run] | None:
        """On the release that should have shown the failure."""
        return next(((version, self.runs(version)[0]) for version in self.suspects if self.runs(version)), None)

    @property
    def jobs_fault(self) -> Failure | None:
        """A failure that a wrong command would cause, and that no release gets past."""
        if not isinstance(self.learned, Unshown) or self.untried or self.has_passed or not self.likeliest_run:
            return None
        failure = read_failure(self.likeliest_run[1].outcome)
        return failure if failure and failure.may_be_the_jobs and failure.kind != "rejected" else None
