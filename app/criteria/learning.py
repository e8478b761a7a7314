"""Choosing a job's criterion from what its ends did."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from app.criteria.code import instructions
from app.criteria.comparisons import ByInstructionCount, ByOutput, ByQuotedCode, ByReference, output_marks
from app.criteria.criteria import (
    ByRules,
    BySignature,
    ByThreshold,
    Criterion,
    Tally,
    failure_of,
    measure,
    warning_signs,
)
from app.criteria.failures import Failure, read_failure
from app.criteria.symptoms import is_about_assertions, resembles
from app.model.evidence import Run
from app.model.spec import JobSpec, Metric, Rule, Symptom
from app.model.wording import generalize

# With the extreme sample of each end set aside, 9 against 9 from one distribution separate once in 600 tries.
SAMPLES_PER_END = 9
# The threshold lies halfway, so each end keeps three median deviations (two sigma) from it.
_MIN_SEPARATION = 6
FIRST_ESTIMATE = 3  # runs of a failing end before its failure rate is trusted
_PATIENCE_SECONDS = 1800  # for the attempts at one end, since each may be a time-out

EndName = Literal["good", "bad"]


@dataclass(frozen=True)
class MoreRuns:
    end: EndName
    count: int


@dataclass(frozen=True)
class NeverFailed:
    tally: Tally
    failure: Failure | None
    """Another than the job's."""


@dataclass(frozen=True)
class SameOutput:
    """Both ends exit 0, and print the same."""


@dataclass(frozen=True)
class OnlyGoodEndFails:
    reason: str


@dataclass(frozen=True)
class TooFewNumbers:
    end: EndName
    count: int


@dataclass(frozen=True)
class NotWorse:
    """The least and the greatest number of each end."""

    good: tuple[float, float]
    bad: tuple[float, float]
    bad_is_better: bool


@dataclass(frozen=True)
class NoLonger:
    """The instructions of each end, in a job about worse code."""

    good: int
    bad: int


NoCriterion = NeverFailed | SameOutput | NoLonger | OnlyGoodEndFails | TooFewNumbers | NotWorse


def learn_from_ends(
    spec: JobSpec,
    bad_runs: Sequence[Run],
    good_runs: Sequence[Run] | None,
    attempts: int,
    *,
    claimed: bool = True,
    prebuilt: bool = False,
) -> Criterion | MoreRuns | NoCriterion:
    """The one learner, for releases and commits alike. `good_runs` is None where there is no good end to run."""
    criterion = learn(spec, bad_runs, claimed=claimed, prebuilt=prebuilt)
    tally = criterion.tally(bad_runs)
    counts = is_about_worse_code(spec)  # a compiler's output is the same each time, as far as its length goes
    if prebuilt and tally.bad and bad_runs[0].outcome.timed_out:  # no commit is blamed on it, and each costs the limit
        return criterion
    if not spec.metric:
        if (missing := _attempts_missing(bad_runs, tally, 1 if counts else attempts)) > 0:
            return MoreRuns("bad", missing)
        if tally.bad:
            return criterion
    if good_runs is None or not compares_ends(spec, bad_runs):
        return NeverFailed(tally, read_failure(bad_runs[0].outcome) if bad_runs else None)
    samples = 1 if counts else SAMPLES_PER_END
    if len(bad_runs) < samples:
        return MoreRuns("bad", samples - len(bad_runs))
    if len(good_runs) < samples:
        return MoreRuns("good", samples - len(good_runs))
    return compare_ends(spec, bad_runs, good_runs, prebuilt=prebuilt)


def _attempts_missing(runs: Sequence[Run], tally: Tally, attempts: int) -> int:
    """Batches double, up to the attempts that an end gets to fail once."""
    if tally.bad:
        return FIRST_ESTIMATE - len(runs)
    if len(runs) >= FIRST_ESTIMATE and sum(run.seconds for run in runs) > _PATIENCE_SECONDS:
        return 0
    return min(max(len(runs), FIRST_ESTIMATE), attempts - len(runs))


def learn(spec: JobSpec, bad_runs: Sequence[Run], *, claimed: bool = True, prebuilt: bool = False) -> Criterion:
    """From the bad end alone.

    Rejected input is taken for the failure only where the user `claimed` the revision as bad, and as the newer end.
    """
    if not (claimed and spec.find == "regression"):
        bad_runs = [run for run in bad_runs if not ((seen := read_failure(run.outcome)) and seen.kind == "rejected")]
    tolerated = _tolerated(bad_runs) if claimed else frozenset()
    symptom = spec.symptom or (Symptom(kind="assertion") if prebuilt and is_about_assertions(spec) else None)
    if spec.reference:
        failures = _distinct(spec, bad_runs, None) if claimed and not symptom else ()
        return ByReference(spec, tolerated, tuple(failure for failure in failures if failure.is_compilers))
    if symptom and symptom.kind == "wrong-code" and symptom.message and not spec.bad_when:
        return ByQuotedCode(spec, tolerated, symptom.message.splitlines())
    if is_about_worse_code(spec) and symptom and (count := _length_where_quoted(symptom, bad_runs)):
        return ByInstructionCount(spec, tolerated, max(count - symptom.excess, 0), count)
    if spec.bad_when and not symptom:
        return ByRules(spec, tolerated)
    return BySignature(spec, tolerated, _distinct(spec, bad_runs, symptom), prebuilt)


def _length_where_quoted(symptom: Symptom, runs: Sequence[Run]) -> int | None:
    """Of the first code that has the quoted opcodes in a row. Registers and constants change too easily."""
    codes = filter(None, (instructions(run.outcome.output) for run in runs if symptom.message))
    spelled = ((len(code), " ".join(line.split()[0].rstrip(";") for line in code)) for code in codes)
    return next((count for count, opcodes in spelled if f" {symptom.message} " in f" {opcodes} "), None)


def _distinct(spec: JobSpec, runs: Sequence[Run], symptom: Symptom | None) -> tuple[Failure, ...]:
    failures: list[Failure] = []
    for failure in filter(None, (failure_of(run, spec) for run in runs)):
        fits = resembles(failure, symptom) if symptom else failure.kind not in ("missing", "limit")
        if fits and not any(map(failure.matches, failures)):
            failures.append(failure)
    return tuple(failures)


def is_about_worse_code(spec: JobSpec) -> bool:
    return spec.symptom is not None and spec.symptom.kind == "worse-code" and not (spec.metric or spec.bad_when)


def may_exit_0(spec: JobSpec) -> bool:
    """Whether a run can be wrong without failing, and with nothing in the job that would tell."""
    kind = spec.symptom.kind if spec.symptom else "any"
    is_quoted = kind == "wrong-code" and spec.symptom and spec.symptom.message
    has_check = spec.bad_when or spec.good_when or spec.reference or is_quoted
    return kind in ("any", "wrong-result", "wrong-code", "worse-code") and not has_check


def compares_ends(spec: JobSpec, bad_runs: Sequence[Run]) -> bool:
    """Whether only a comparison with the good end can show the symptom."""
    return bool(spec.metric or (may_exit_0(spec) and learn(spec, bad_runs).tally(bad_runs).good == len(bad_runs)))


def compare_ends(
    spec: JobSpec, bad_runs: Sequence[Run], good_runs: Sequence[Run], *, prebuilt: bool = False
) -> Criterion | NoCriterion:
    # Later runs confirm the culprit. They must not move the criterion under the search.
    bad_runs, good_runs = bad_runs[: max(spec.budget.attempts, SAMPLES_PER_END)], good_runs[:SAMPLES_PER_END]
    if spec.metric:
        return _threshold(spec, spec.metric, bad_runs[:SAMPLES_PER_END], good_runs)
    good = learn(spec, bad_runs).tally(good_runs)
    if not good.good:
        return OnlyGoodEndFails(good.reason)
    passes = [run for run in good_runs if run.outcome.succeeded]
    if is_about_worse_code(spec):
        return _more_instructions(spec, bad_runs[0], passes[0])
    # Between two releases, directives and attributes always differ. Between two commits, they may be the bug.
    found = _output_difference(spec, bad_runs, passes, as_code=True)
    return found or (None if prebuilt else _output_difference(spec, bad_runs, passes, as_code=False)) or SameOutput()


def _more_instructions(spec: JobSpec, bad_run: Run, good_run: Run) -> ByInstructionCount | NoLonger:
    bad, good = (len(instructions(run.outcome.output) or ()) for run in (bad_run, good_run))
    return ByInstructionCount(spec, _tolerated([bad_run]), good, bad) if bad > good > 0 else NoLonger(good, bad)


def accepts_invalid(spec: JobSpec, bad_run: Run, good_run: Run) -> ByRules | None:
    """The bad end is silent about an error that the good end finds in the source.

    A good end that is too old for the source looks the same, so a search does this only when the job's rules say so.
    """
    failure = failure_of(good_run, spec)
    if (
        spec.run
        or bad_run.outcome.output.strip()
        or not (failure and failure.kind == "diagnostic" and failure.source_error)
    ):
        return None
    rules = {"bad_when": (Rule(exit_codes=(0,)),), "good_when": (Rule(output=(re.escape(failure.source_error),)),)}
    return ByRules(spec.model_copy(update=rules), frozenset())


def _tolerated(bad_runs: Sequence[Run]) -> frozenset[str]:
    runnable = [run for run in bad_runs if run.outcome.exit_code not in (126, 127)]
    return frozenset(generalize(sign) for run in runnable for sign in warning_signs(run))


def _output_difference(
    spec: JobSpec, bad_runs: Sequence[Run], good_runs: Sequence[Run], *, as_code: bool
) -> ByOutput | None:
    good = [output_marks(run.outcome.output, as_code=as_code) for run in good_runs]
    always_good, ever_good = frozenset.intersection(*good), frozenset.union(*good)
    bad = [output_marks(run.outcome.output, as_code=as_code) for run in bad_runs]
    wrong = [marks for marks in bad if always_good - marks] or bad  # a flaky bad end is sometimes right
    noisy = {generalize(mark[1:]) for mark in ever_good - always_good}  # timings and the like
    good_marks = always_good - frozenset.union(*wrong)
    bad_marks = frozenset(m for m in frozenset.intersection(*wrong) - ever_good if generalize(m[1:]) not in noisy)
    if any(mark[0] != "*" for mark in good_marks | bad_marks):
        good_marks, bad_marks = (frozenset(m for m in marks if m[0] != "*") for marks in (good_marks, bad_marks))
    return ByOutput(spec, _tolerated(bad_runs), good_marks, bad_marks, as_code) if good_marks or bad_marks else None


def _threshold(
    spec: JobSpec, metric: Metric, bad_runs: Sequence[Run], good_runs: Sequence[Run]
) -> ByThreshold | NoCriterion:
    bad, good = (sorted(measurements(runs, metric, spec)) for runs in (bad_runs, good_runs))
    if len(bad) < SAMPLES_PER_END - 2:
        return TooFewNumbers("bad", len(bad))
    if len(good) < SAMPLES_PER_END - 2:
        return TooFewNumbers("good", len(good))
    low, high = (good, bad) if metric.worse == "higher" else (bad, good)
    noise = max(median(abs(value - median(values)) for value in values) for values in (low, high))
    if low[-2] < high[1] and median(high) - median(low) > _MIN_SEPARATION * noise:
        return ByThreshold(spec, _tolerated(bad_runs), metric, median(good), median(bad))
    return NotWorse((good[0], good[-1]), (bad[0], bad[-1]), bad_is_better=high[-1] < low[0])


def measurements(runs: Sequence[Run], metric: Metric, spec: JobSpec) -> list[float]:
    return [value for run in runs if (value := measure(run, metric, spec)) is not None]
