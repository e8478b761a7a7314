"""Criteria: the ways of telling a good run from a bad one."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from app.criteria.failures import NO_GPU, Failure, read_failure, rejection
from app.criteria.gaps import gap_in
from app.criteria.symptoms import akin
from app.model.evidence import Run, Step, Verdict
from app.model.patterns import per_line
from app.model.spec import JobSpec, Metric, Rule
from app.model.wording import generalize

_CHECKS = {"control": "the control failed", "canary": "the toolchain's own test kernel did not run on the GPU"}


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


@dataclass(frozen=True)
class Criterion(ABC):
    spec: JobSpec
    tolerated: frozenset[str]
    """Warning signs that the bad end shows too, and which therefore say nothing about a revision."""

    def judge(self, run: Run) -> Judgement:
        if reason := why_void(run, self.spec):
            return Judgement("other", reason)
        if not run.outcome.limit and (judgement := self._judge(run)):
            return judgement
        cause = read_failure(run.outcome) or self._warning(run) or "neither the good nor the bad behaviour"
        return Judgement("other", str(cause))

    def tally(self, runs: Sequence[Run]) -> Tally:
        judgements = [self.judge(run) for run in runs]
        counts = Counter(judgement.verdict for judgement in judgements)
        tally = Tally(counts["bad"], counts["good"], counts["other"])
        return tally._replace(reason=next((j.reason for j in judgements if j.verdict == tally.verdict), ""))

    @abstractmethod
    def _judge(self, run: Run) -> Judgement | None:
        """None if the run is neither good nor bad."""

    @abstractmethod
    def describe(self) -> str: ...

    def _warning(self, run: Run) -> str | None:
        return next((sign for sign in warning_signs(run) if generalize(sign) not in self.tolerated), None)

    def _ran_cleanly(self, run: Run) -> bool:
        return run.outcome.name == self.spec.last_step and run.outcome.succeeded and not self._warning(run)

    def _meets(self, rules: Sequence[Rule], run: Run) -> bool:
        # An exit code alone cannot tell the failure from input that the revision could not read.
        return any(holds(rule, run, self.spec) and (rule.output or not self._warning(run)) for rule in rules)

    def _passed(self, run: Run) -> Judgement | None:
        failure, symptom = read_failure(run.outcome), self.spec.symptom
        if symptom and symptom.invalid_input and failure and failure.is_clean_error:
            return Judgement("good", "reports an error, and ends properly")
        good = self._meets(self.spec.good_when, run) if self.spec.good_when else self._ran_cleanly(run)
        return Judgement("good") if good else None


@dataclass(frozen=True)
class ByRules(Criterion):
    def _judge(self, run: Run) -> Judgement | None:
        if self._meets(self.spec.bad_when, run):
            return Judgement("bad", str(read_failure(run.outcome) or ""))
        return self._passed(run)

    def describe(self) -> str:
        return ", or ".join(map(_describe_rule, self.spec.bad_when))


@dataclass(frozen=True)
class BySignature(Criterion):
    """The job's rules count too, where it has both them and a symptom."""

    failures: tuple[Failure, ...]
    prebuilt: bool = False

    def _judge(self, run: Run) -> Judgement | None:
        failure = failure_of(run, self.spec)
        if self._meets(self.spec.bad_when, run):
            return Judgement("bad", str(read_failure(run.outcome) or ""))
        if failure and any(self._is_same(failure, learned) for learned in self.failures):
            doubtful = failure.kind in ("exit", "wrong") and self._warning(run)
            return None if doubtful else Judgement("bad", str(failure))
        if failure and not self.spec.good_when and any(map(failure.is_proper_end_of, self.failures)):
            return Judgement("good", "reports the error without crashing")
        return self._passed(run)

    def describe(self) -> str:
        return ", or ".join(map(str, self.failures) if self.failures else map(_describe_rule, self.spec.bad_when))

    def _is_same(self, failure: Failure, learned: Failure) -> bool:
        return failure.matches(learned) or (self.prebuilt and akin(failure, learned, self.spec.symptom))


@dataclass(frozen=True)
class ByThreshold(Criterion):
    metric: Metric
    good_value: float
    bad_value: float

    @property
    def threshold(self) -> float:
        return (self.good_value + self.bad_value) / 2

    def _judge(self, run: Run) -> Judgement | None:
        value = measure(run, self.metric, self.spec)
        if value is None or self._warning(run):
            return None
        worse = (value > self.threshold) == (self.bad_value > self.good_value)
        return Judgement("bad" if worse else "good", f"{value:.6g}")

    def describe(self) -> str:
        what = "the number" if self.metric.pattern else "the time in seconds"
        side = "above" if self.metric.worse == "higher" else "below"
        return f"{what} is {side} {self.threshold:.6g} (good end {self.good_value:.6g}, bad end {self.bad_value:.6g})"


def why_void(run: Run, spec: JobSpec) -> str | None:
    """Why the run says nothing about the revision."""
    for step in run.steps:
        if step.name in _CHECKS and not step.succeeded:
            return f"{_CHECKS[step.name]}: {read_failure(step)}"
    if program := run.step("run"):
        asked_for = [per_line(pattern) for rule in spec.bad_when for pattern in rule.output]
        lines = per_line(NO_GPU).findall(program.output)
        if lines and not any(pattern.search(line) for pattern in asked_for for line in lines):
            return f"the program never reached a GPU: {lines[0].strip()[:200]}"
    return gap_in(run, spec)


def holds(rule: Rule, run: Run, spec: JobSpec) -> bool:
    step = run.step(rule.step or spec.last_step)
    return (
        step is not None
        and step.timed_out == rule.timed_out
        and (not rule.exit_codes or step.exit_code in rule.exit_codes)
        and not (rule.failed and read_failure(step) is None)
        and (not rule.output or _shows(step, rule.output))
        and not _shows(step, rule.unless)
    )


def failure_of(run: Run, spec: JobSpec) -> Failure | None:
    """What there is to learn from a run, for a job without `bad_when`."""
    if why_void(run, spec) or any(holds(rule, run, spec) for rule in spec.good_when):
        return None
    failure = read_failure(run.outcome)
    return failure or (Failure("wrong", "exit code 0 without meeting good_when") if spec.good_when else None)


def warning_signs(run: Run) -> list[str]:
    """Signs that the exit code cannot be trusted: rejected input, a missing tool, or a crash behind a pipe."""
    signs = []
    for step in (step for step in run.steps if step.name not in ("canary", "smoke", "reference")):
        if rejected := rejection(step.output):
            signs.append(f"input rejected: {rejected}")
        if (failure := read_failure(step)) and (
            step.succeeded or (failure.kind == "missing" and step.exit_code != 127)
        ):
            signs.append(str(failure))
    return signs


def measure(run: Run, metric: Metric, spec: JobSpec) -> float | None:
    step = run.step(metric.step or spec.last_step)
    if step is None or not (step.succeeded or (step.timed_out and not metric.pattern)):
        return None
    if not metric.pattern:
        return step.seconds
    found = per_line(metric.pattern).search(step.output)
    number = found and per_line(r"^-?\d[\d,]*\.?\d*(?:[eE][+-]?\d{1,2})?$").search((found[1] or "").strip()[:100])
    return float(number[0].replace(",", "")) if number else None


def _shows(step: Step, patterns: Sequence[str]) -> bool:
    return any(per_line(pattern).search(step.output) for pattern in patterns)


def _describe_rule(rule: Rule) -> str:
    parts = [
        rule.timed_out and "a time-out",
        rule.failed and "any failure",
        rule.exit_codes and "exit code " + " or ".join(map(str, rule.exit_codes)),
        rule.output and "output matching " + " or ".join(f"`{pattern}`" for pattern in rule.output),
        rule.unless and "no output matching " + " or ".join(f"`{pattern}`" for pattern in rule.unless),
    ]
    return " and ".join(part for part in parts if isinstance(part, str)) or "any run that ends"
