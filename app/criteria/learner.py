"""The one learner: from runs on a report's candidates, on releases and on commits alike, to a criterion."""

from dataclasses import dataclass, replace

from app.criteria.criterion import Criterion, Tally
from app.criteria.kinds import KINDS
from app.criteria.reading import read_failure
from app.criteria.samples import Samples
from app.criteria.unlearned import EndName, NeverFailed, NoCriterion, OnlyGoodEndFails
from app.model.run import Run
from app.model.spec import Symptom

FIRST_ESTIMATE = 3  # runs of a failing end before its failure rate is trusted
_PATIENCE_SECONDS = 1800  # for the attempts at one end, since each may be a time-out


@dataclass(frozen=True)
class MoreRuns:
    end: EndName
    count: int


def criterion_of(samples: Samples) -> Criterion:
    """From the job and the failing toolchain alone. Until a run has failed, it knows only what passes."""
    return next(filter(None, (kind.from_failing(samples) for kind in KINDS)))


def learn(samples: Samples, attempts: int) -> Criterion | MoreRuns | NoCriterion:
    """The toolchain gets so many attempts to fail. If it only ever exits 0, it is held against the good one."""
    criterion, bad = criterion_of(samples), samples.bad
    tally, kind = criterion.tally(bad), comparison_for(samples)
    if not samples.spec.metric:
        if (missing := _attempts_missing(samples, tally, attempts)) > 0:
            return MoreRuns("bad", missing)
        if tally.bad and (samples.good is None or not kind):
            return criterion
    if samples.good is None or not kind:
        return NeverFailed(tally.runs, tally.good, tally.reason, read_failure(bad[0].outcome) if bad else None)
    count = kind.runs_to_compare(samples)
    if len(bad) < count:
        return MoreRuns("bad", count - len(bad))
    if len(samples.good) < count:
        return MoreRuns("good", count - len(samples.good))
    good = criterion.tally(samples.good)
    if good.good or tally.bad or samples.spec.metric:
        return kind.from_both(samples, samples.good)
    return _accepting_invalid(samples, samples.good[0]) or OnlyGoodEndFails(good.reason)


def comparison_for(samples: Samples) -> type[Criterion] | None:
    """The kind of criterion, if it takes a comparison with a good toolchain to tell the symptom."""
    criterion = criterion_of(samples)
    all_pass = samples.spec.metric or criterion.tally(samples.bad).good == len(samples.bad)
    kinds = KINDS if all_pass else [type(criterion)]
    return next((kind for kind in kinds if kind.runs_to_compare(samples)), None)


def _attempts_missing(samples: Samples, tally: Tally, attempts: int) -> int:
    """Batches double, up to the attempts that a toolchain gets to fail once."""
    runs = samples.bad
    if tally.bad:  # no commit is blamed on a release, and each time-out costs the whole limit
        return 0 if samples.are_releases and runs[0].outcome.timed_out else FIRST_ESTIMATE - len(runs)
    if samples.kind == "worse-code":  # a compiler's output is as long each time
        return 1 - len(runs)
    if len(runs) >= FIRST_ESTIMATE and sum(run.seconds for run in runs) > _PATIENCE_SECONDS:
        return 0
    return min(max(len(runs), FIRST_ESTIMATE), attempts - len(runs))


def _accepting_invalid(samples: Samples, good: Run) -> Criterion | None:
    """The bad release is silent about an error that the good one finds in the source."""
    error, spec = read_failure(good.outcome), samples.spec
    is_silent = not (spec.run or samples.bad[0].outcome.output.strip())
    if not (samples.are_releases and is_silent and error and error.is_clean_error and error.source_error):
        return None
    accepting = spec.model_copy(update={"symptom": Symptom(kind="accepts-invalid")})
    return None if spec.symptom else criterion_of(replace(samples, spec=accepting))
