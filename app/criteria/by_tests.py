"""Bad is the failing of a suite's tests that pass on a good toolchain. Its other tests count for nothing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from app.criteria.criterion import Criterion, Judgement
from app.criteria.failure import Failure
from app.criteria.suites import Result, is_one_lit_test, results_in
from app.criteria.unlearned import AlreadyFailing, NoCriterion
from app.model.run import Run
from app.model.wording import first_few

if TYPE_CHECKING:
    from app.criteria.samples import Samples


@dataclass(frozen=True, kw_only=True)
class ByTests(Criterion):
    kind: Literal["tests"] = "tests"
    tests: frozenset[str]

    @classmethod
    def from_failing(cls, samples: Samples) -> ByTests | None:
        """Those that pass on the nearest other toolchain where any does. If none does anywhere, all that fail."""
        if not (failing := _failing(samples)):
            return None
        for other in samples.elsewhere:
            if changed := failing & _with(other, "passed"):
                return cls(**samples.shared, tests=changed)
        passing = _with(samples.bad[0], "passed")
        is_elsewhere = "bad" not in samples.claimed and any(passing & _with(run, "failed") for run in samples.elsewhere)
        return cls(**samples.shared, tests=frozenset() if is_elsewhere else failing)

    @classmethod
    def runs_to_compare(cls, samples: Samples) -> int:
        """One failing test needs no build of the good end: if it failed there too, the search will show that."""
        failing = _failing(samples)
        if samples.are_releases:
            return int(bool(failing) and len(results_in(samples.bad[0].outcome.output)) > 1)
        return int(len(failing) > 1)

    @classmethod
    def from_both(cls, samples: Samples, good: Sequence[Run]) -> Criterion | NoCriterion:
        failing = _failing(samples)
        if changed := failing & _with(good[0], "passed"):
            return cls(**samples.shared, tests=changed)
        if results_in(good[0].outcome.output):
            return AlreadyFailing(len(failing))
        return cls.from_failing(samples) or AlreadyFailing(0)  # the good end did not get as far as the tests

    def decide(self, run: Run) -> Judgement | None:
        if not (self.tests and results_in(run.outcome.output)):
            return None
        if failed := self.tests & _with(run, "failed"):
            return None if self.warning(run) else Judgement("bad", _say(failed, "fails", "fail"))
        if unrun := self.tests - _with(run, "passed"):
            return Judgement("other", _say(unrun, "did not run", "did not run"))
        return Judgement("good")

    def describe(self) -> str:
        return f"{'any of ' if len(self.tests) > 1 else ''}{_list(self.tests)} fails" if self.tests else ""

    def never_failing_in(self, runs: Sequence[Run]) -> tuple[str, ...]:
        return tuple(sorted(self.tests.intersection(*(_with(run, "passed") for run in runs)))) if runs else ()

    def unasked_failure(self, run: Run) -> Failure | None:
        return None


def _failing(samples: Samples) -> frozenset[str]:
    """Those that failed in each of the first runs; only if there are none, those that did in any."""
    if samples.has_a_check or samples.spec.metric or samples.kind not in ("any", "wrong-result"):
        return frozenset()
    # One test of lit's shows how it fails, which tells more.
    runs = [run for run in samples.teaching if not is_one_lit_test(run.outcome.output)]
    failing = [tests for run in runs if (tests := _with(run, "failed"))][:3]
    return (frozenset.intersection(*failing) or frozenset.union(*failing)) if failing else frozenset()


def _with(run: Run, result: Result) -> frozenset[str]:
    return frozenset(name for name, its in results_in(run.outcome.output).items() if its == result)


def _say(tests: frozenset[str], of_one: str, of_several: str) -> str:
    return f"{_list(tests)} {of_one if len(tests) == 1 else of_several}"


def _list(tests: frozenset[str]) -> str:
    return f"the {'test' if len(tests) == 1 else 'tests'} {first_few([*map(repr, sorted(tests))])}"
