"""Bad is a number, or a time, on the bad end's side of a threshold."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import TYPE_CHECKING, Literal

from app.criteria.criterion import Criterion, Judgement
from app.criteria.unlearned import NoCriterion, NotWorse, TooFewNumbers
from app.model.patterns import per_line
from app.model.run import Run

if TYPE_CHECKING:
    from app.criteria.samples import Samples

# With the extreme sample of each end set aside, 9 against 9 from one distribution separate once in 600 tries.
_RUNS = 9
# The threshold lies halfway, so each end keeps three median deviations (two sigma) from it.
_MIN_SEPARATION = 6


@dataclass(frozen=True, kw_only=True)
class ByNumber(Criterion):
    kind: Literal["number"] = "number"
    step: str
    pattern: str | None
    """Without one, the number is the step's time."""
    good_value: float = 0
    bad_value: float = 0
    is_compile_time: bool = False
    """As far as can be told: the number wavers, and its step calls the toolchain."""

    @classmethod
    def runs_to_compare(cls, samples: Samples) -> int:
        return _RUNS if samples.spec.metric else 0

    @classmethod
    def without_threshold(cls, samples: Samples) -> ByNumber:
        metric = samples.spec.metric
        assert metric
        return cls(**samples.shared, step=metric.step or samples.spec.reproducer.last_step, pattern=metric.pattern)

    @classmethod
    def from_both(cls, samples: Samples, good: Sequence[Run]) -> Criterion | NoCriterion:
        criterion, metric = cls.without_threshold(samples), samples.spec.metric
        assert metric
        bads, goods = (sorted(criterion.numbers(runs[:_RUNS])) for runs in (samples.bad, good))
        if len(bads) < _RUNS - 2:
            return TooFewNumbers("bad", len(bads), _RUNS)
        if len(goods) < _RUNS - 2:
            return TooFewNumbers("good", len(goods), _RUNS)
        low, high = (goods, bads) if metric.worse == "higher" else (bads, goods)
        noise = max(median(abs(value - median(values)) for value in values) for values in (low, high))
        if low[-2] < high[1] and median(high) - median(low) > _MIN_SEPARATION * noise:
            wavers = goods[0] != goods[-1] or bads[0] != bads[-1]
            compiles = any(step.calls for step in good[0].steps if step.name == criterion.step)
            return replace(
                criterion, good_value=median(goods), bad_value=median(bads), is_compile_time=wavers and compiles
            )
        return NotWorse((goods[0], goods[-1]), (bads[0], bads[-1]), bad_is_better=high[-1] < low[0])

    def decide(self, run: Run) -> Judgement | None:
        if (value := self._number(run)) is None or self.warning(run):
            return None
        is_worse = (value > self._threshold) == (self.bad_value > self.good_value)
        return Judgement("bad" if is_worse else "good", f"{value:.6g}")

    def describe(self) -> str:
        what = "the number" if self.pattern else "the time in seconds"
        side = "above" if self.bad_value > self.good_value else "below"
        return f"{what} is {side} {self._threshold:.6g} (good end {self.good_value:.6g}, bad end {self.bad_value:.6g})"

    def numbers(self, runs: Sequence[Run]) -> list[float]:
        return [value for run in runs if (value := self._number(run)) is not None]

    def share_of_change(self, good: Sequence[Run], bad: Sequence[Run]) -> float:
        return (median(self.numbers(bad)) - median(self.numbers(good))) / (self.bad_value - self.good_value)

    @property
    def holds_on_releases(self) -> bool:
        return not self.is_compile_time

    @property
    def _threshold(self) -> float:
        return (self.good_value + self.bad_value) / 2

    def _number(self, run: Run) -> float | None:
        step = run.step(self.step)
        if step is None or not (step.succeeded or (step.timed_out and not self.pattern)):
            return None
        if not self.pattern:
            return step.seconds
        found = per_line(self.pattern).search(step.output)
        number = found and per_line(r"^-?\d[\d,]*\.?\d*(?:[eE][+-]?\d{1,2})?$").search((found[1] or "").strip()[:100])
        return float(number[0].replace(",", "")) if number else None
