"""What every kind of criterion is, and what all kinds agree on.

An exported job takes the kinds along, so at run time they need only the standard library.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from app.criteria.failure import Failure
from app.criteria.gaps import warning_signs, why_void
from app.criteria.reading import read_failure
from app.criteria.rules import Condition
from app.criteria.unlearned import NoCriterion
from app.model.run import Run, Verdict
from app.model.wording import generalize

if TYPE_CHECKING:
    from app.criteria.samples import Samples


class Judgement(NamedTuple):
    verdict: Verdict
    reason: str = ""


class Tally(NamedTuple):
    """The verdicts of all runs on one toolchain."""

    bad: int = 0
    good: int = 0
    other: int = 0
    reason: str = ""

    @property
    def runs(self) -> int:
        return self.bad + self.good + self.other

    @property
    def verdict(self) -> Verdict:
        return "bad" if self.bad else "good" if self.good else "other"


@dataclass(frozen=True, kw_only=True)
class Criterion:
    """A pure function from a run to its verdict. Each kind overrides `decide`, `describe` and one way to learn."""

    last_step: str = "command"
    bad_when: tuple[Condition, ...] = ()
    good_when: tuple[Condition, ...] = ()
    tolerated: frozenset[str] = frozenset()
    """Warning signs that the bad end shows too, and which therefore say nothing about a revision."""

    @classmethod
    def from_failing(cls, samples: Samples) -> Criterion | None:
        """One that needs no good toolchain to be learned. None if the job is not of this kind."""
        return None

    @classmethod
    def runs_to_compare(cls, samples: Samples) -> int:
        """Of each end, for a kind that is learned from both. 0 if the job is not of this kind."""
        return 0

    @classmethod
    def from_both(cls, samples: Samples, good: Sequence[Run]) -> Criterion | NoCriterion:
        raise NotImplementedError

    def decide(self, run: Run) -> Judgement | None:
        """For a run that is not void. None if it is neither good nor bad."""
        raise NotImplementedError

    def describe(self) -> str:
        """What counts as bad."""
        raise NotImplementedError

    def judge(self, run: Run) -> Judgement:
        if reason := why_void(run, self.bad_when):
            return Judgement("other", reason)
        if not run.outcome.limit and (judgement := self.decide(run)):
            return judgement
        cause = read_failure(run.outcome) or self.warning(run) or "neither the good nor the bad behaviour"
        return Judgement("other", str(cause))

    def tally(self, runs: Sequence[Run]) -> Tally:
        judgements = [self.judge(run) for run in runs]
        counts = Counter(judgement.verdict for judgement in judgements)
        tally = Tally(counts["bad"], counts["good"], counts["other"])
        return tally._replace(reason=next((j.reason for j in judgements if j.verdict == tally.verdict), ""))

    def example(self, runs: Sequence[Run], verdict: Verdict = "bad") -> Run | None:
        return next((run for run in runs if self.judge(run).verdict == verdict), None)

    def unasked_failure(self, run: Run) -> Failure | None:
        """That of a bad run, if nothing in the job asks for it. A rule about any failure does not mean an absence."""
        failure = read_failure(run.outcome)
        if not failure or any(rule.output and rule.holds(run) for rule in self.bad_when):
            return None
        return failure if failure.is_absence or not self.bad_when else None

    def is_surely_bad(self, run: Run) -> bool:
        """For a bad run. False if it shows too little to be told from another failure."""
        return True

    def never_failing_in(self, runs: Sequence[Run]) -> tuple[str, ...]:
        """Those of its tests, if it goes by several, that pass in all of these runs."""
        return ()

    def numbers(self, runs: Sequence[Run]) -> list[float]:
        """What it measures in them, if it goes by a number."""
        return []

    def share_of_change(self, good: Sequence[Run], bad: Sequence[Run]) -> float:
        """How much of the difference between the job's ends lies between these two toolchains."""
        return 1

    @property
    def holds_on_releases(self) -> bool:
        """Whether it may judge toolchains that were built with other flags than those it was learned on."""
        return True

    @property
    def needs_assertions(self) -> bool:
        """Whether a toolchain without them may pass although it has the bug."""
        return False

    @property
    def needs_a_contrast(self) -> bool:
        """Whether what it calls bad could be the right behaviour, unless some toolchain does otherwise."""
        return False

    def warning(self, run: Run) -> str | None:
        return next((sign for sign in warning_signs(run) if generalize(sign) not in self.tolerated), None)

    def ran_cleanly(self, run: Run) -> bool:
        return run.outcome.name == self.last_step and run.outcome.succeeded and not self.warning(run)

    def meets(self, rules: Sequence[Condition], run: Run) -> bool:
        # An exit code alone cannot tell the failure from input that the revision could not read.
        return any(rule.holds(run) and (rule.output or not self.warning(run)) for rule in rules)
