"""Bad is what the job's rules say, or the failure that a bad toolchain was seen to have."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from app.criteria.criterion import Criterion, Judgement
from app.criteria.failure import ABORTS, ASSERTIONS, Failure
from app.criteria.gaps import why_void
from app.criteria.reading import read_failure
from app.criteria.rules import shows
from app.model.run import Run
from app.model.wording import generalize

if TYPE_CHECKING:
    from app.criteria.samples import Samples


@dataclass(frozen=True, kw_only=True)
class ByFailure(Criterion):
    kind: Literal["failure"] = "failure"
    failures: tuple[Failure, ...] = ()
    proper_errors: frozenset[str] = frozenset()
    """Those with which a good toolchain refuses this input, because it is invalid."""
    improper_errors: tuple[str, ...] | None = None
    """If given, so does every other error that matches none of these patterns."""
    is_about_assertion: bool = False

    @classmethod
    def from_failing(cls, samples: Samples) -> ByFailure:
        criterion = cls(**samples.shared, is_about_assertion=samples.kind == "assertion")
        if criterion.bad_when and not samples.symptom:
            return criterion
        failures = criterion._fitting(samples, samples.teaching)
        if failures and samples.symptom:  # one defect changes its place and its words over the years
            beside, is_abort = criterion._fitting(samples, samples.beside), failures[0].kind in ABORTS
            # But with nothing quoted, one error need have nothing to do with another.
            failures += [each for each in beside if samples.symptom.message or (is_abort and each.kind in ABORTS)]
        elif failures:
            unlike = [run for run in samples.beside if run.has_assertions != samples.bad[0].has_assertions]
            failures += [each for each in criterion._fitting(samples, unlike) if _is_in_place_of(each, failures[0])]
        distinct = (each for index, each in enumerate(failures) if not any(map(each.matches, failures[:index])))
        proper, improper = samples.proper_errors(failures), samples.improper_errors(failures)
        return replace(criterion, failures=tuple(distinct), proper_errors=proper, improper_errors=improper)

    def judge(self, run: Run) -> Judgement:
        """A failure to compile or link needs no GPU to be ruled out."""
        is_of_command = self.failures and all(each.step == "command" and each.is_compilers for each in self.failures)
        if is_of_command and run.outcome.name == "run" and run.outcome.lacked_gpu and not self.good_when:
            compiled = Run(steps=tuple(step for step in run.steps if step.name != "run"))
            if replace(self, last_step="command").judge(compiled).verdict == "good":
                return Judgement("good", "compiles and links; it was not run, for lack of a GPU")
        return super().judge(run)

    def decide(self, run: Run) -> Judgement | None:
        failure = self._failure_in(run)
        if self.meets(self.bad_when, run):
            return Judgement("bad", str(read_failure(run.outcome) or ""))
        if failure and any(map(failure.matches, self.failures)):
            is_doubtful = failure.kind in ("exit", "wrong") and self.warning(run)
            return None if is_doubtful else Judgement("bad", str(failure))
        if self.good_when:
            return Judgement("good") if self.meets(self.good_when, run) else None
        if failure and self._is_proper(failure):
            return Judgement("good", f"ends properly, with {failure}")
        return Judgement("good") if self.ran_cleanly(run) else None

    def describe(self) -> str:
        return ", or ".join(map(str, self.failures or self.bad_when))

    def is_surely_bad(self, run: Run) -> bool:
        failure = self._failure_in(run)
        return not failure or self.meets(self.bad_when, run) or "same" in map(failure.likeness, self.failures)

    @property
    def needs_assertions(self) -> bool:
        return self.is_about_assertion or (bool(self.failures) and all(map(_is_a_check, self.failures)))

    def _fitting(self, samples: Samples, runs: Sequence[Run]) -> list[Failure]:
        return [failure for run in runs if (failure := self._failure_in(run)) and samples.fits(failure, run)]

    def _failure_in(self, run: Run) -> Failure | None:
        if why_void(run, self.bad_when) or any(rule.holds(run) for rule in self.good_when):
            return None
        failure = read_failure(run.outcome)
        return failure or (Failure("wrong", "exit code 0 without meeting good_when") if self.good_when else None)

    def _is_proper(self, error: Failure) -> bool:
        if not error.is_clean_error or error.by_driver:
            return False
        is_allowed = (
            self.improper_errors is not None
            and not error.may_be_the_jobs
            and not shows(error.text, self.improper_errors)
        )
        return is_allowed or generalize(error.text) in self.proper_errors


def _is_in_place_of(one: Failure, other: Failure) -> bool:
    """An assertion stops the same pass that crashes without it."""
    kinds = {one.kind, other.kind}
    return "crash" in kinds and bool(kinds & {*ASSERTIONS}) and one.shares_pass(other)


def _is_a_check(failure: Failure) -> bool:
    """A released clang does not run the verifier either."""
    return failure.step == "command" and (
        failure.kind in ASSERTIONS or (failure.kind == "verifier" and failure.by_driver)
    )
