"""The search over `-opt-bisect-limit`. Each process counts for itself, so their passes are laid end to end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from app.criteria.criterion import Criterion, Judgement
from app.criteria.failure import ABORTS, Failure
from app.criteria.reading import read_failure
from app.model.run import Run
from app.model.value import Value

_RUNS_OF_A_PROGRAM = 8

Limits = Mapping[str, int]
"""By the key of each invocation. One that is left out runs no optional pass."""


class Invocation(Value):
    """One process that counted passes, and the last that it ran."""

    key: str
    tool: str
    file: str
    triple: str
    side: Literal["", "host", "device"]
    links: bool
    started: int
    number: int
    pass_name: str
    function: str


class Counted(NamedTuple):
    run: Run
    invocations: Sequence[Invocation]
    """In the order in which they ran their first pass."""


@dataclass(frozen=True)
class Guilty:
    invocation: Invocation
    limits: Limits
    """Under which it is the last pass to run."""
    ends_in_it: bool
    """The compiler crashed or hung there."""


@dataclass(frozen=True)
class NoPass:
    why: Literal["none_ran", "all_off", "not_when_counted", "unclear_before", "flaky", "metric", "time"]
    detail: str = ""


class _Point(NamedTuple):
    position: int
    """How many passes ran, in all."""
    judgement: Judgement
    counted: Counted

    @property
    def is_bad(self) -> bool:
        return self.judgement.verdict == "bad"


@dataclass(frozen=True)
class PassSearch:
    criterion: Criterion
    failure: Failure | None
    """Of the job as it is."""
    runs_a_program: bool
    run_with: Callable[[Limits | None], Counted]
    """None sets no limit."""

    def find(self) -> Guilty | NoPass:
        whole = self.run_with(None)
        if (judgement := self._judge(whole.run)).verdict != "bad":
            return NoPass("not_when_counted", judgement.reason)
        if not (total := sum(each.number for each in whole.invocations)):
            return NoPass("none_ran")
        order = whole.invocations
        repeats = _RUNS_OF_A_PROGRAM if self.runs_a_program and not self._stops_the_compiler else 1
        low, high = self._halve(order, _Point(total, judgement, whole), runs=1)
        # Half-optimised code may go wrong only by chance, as where it reads an undefined value.
        if low and repeats > 1 and (again := self._at(order, low.position, repeats - 1)).is_bad:
            low, high = self._halve(order, again, repeats)
        if low is None:
            return NoPass("all_off", self.failure.pass_name if self.failure else "")
        # Once a crash is gone, it does not matter that the job's later checks miss the optimisations.
        if low.judgement.verdict != "good" and not self._stops_the_compiler:
            return NoPass("unclear_before", low.judgement.reason)
        limits = _limits(order, high.position)
        edge = [*limits.items()][-1]
        last = next((each for each in high.counted.invocations if (each.key, each.number) == edge), None)
        return Guilty(last, limits, self._stops_the_compiler and high.position == total) if last else NoPass("flaky")

    def _halve(self, order: Sequence[Invocation], high: _Point, runs: int) -> tuple[_Point | None, _Point]:
        """Two neighbours, of which only the second is bad. There is no first if that is bad with no pass at all."""
        if high.position == 0 or (low := self._at(order, 0, runs)).is_bad:
            return None, high
        position = high.position - 1 if self._stops_the_compiler else high.position // 2
        while high.position - low.position > 1:
            point = self._at(order, position, runs)
            low, high = (low, point) if point.is_bad else (point, high)
            position = (low.position + high.position) // 2
        return low, high

    def _at(self, order: Sequence[Invocation], position: int, runs: int) -> _Point:
        """Bad if any of the runs is."""
        counted = self.run_with(_limits(order, position))
        point = _Point(position, self._judge(counted.run), counted)
        return point if point.is_bad or runs == 1 else self._at(order, position, runs - 1)

    @property
    def _stops_the_compiler(self) -> bool:
        failure = self.failure
        is_hang = failure and failure.kind == "timeout" and not self.runs_a_program
        return bool(failure and ((failure.kind in ABORTS and failure.in_llvm) or is_hang))

    def _judge(self, run: Run) -> Judgement:
        """The driver's steps are started one by one, so a crash lacks the driver's exit code and last words."""
        failure = read_failure(run.outcome)
        if failure and self.failure and self.failure.kind in ABORTS and failure.matches(self.failure):
            return Judgement("bad")
        return self.criterion.judge(run)


def _limits(invocations: Sequence[Invocation], passes: int) -> Limits:
    limits = {}
    for invocation in invocations:
        if passes > 0:
            limits[invocation.key] = min(passes, invocation.number)
        passes -= invocation.number
    return limits
