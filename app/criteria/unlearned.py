"""Why a job's ends taught no criterion."""

from dataclasses import dataclass
from typing import Literal

from app.criteria.failure import Failure

EndName = Literal["good", "bad"]


@dataclass(frozen=True)
class NeverFailed:
    runs: int
    passes: int
    reason: str
    """Why the runs could not be judged, if none passed."""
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
    runs: int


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


@dataclass(frozen=True)
class AlreadyFailing:
    """No test passes at the good end and fails at the bad one."""

    tests: int


NoCriterion = AlreadyFailing | NeverFailed | SameOutput | NoLonger | OnlyGoodEndFails | TooFewNumbers | NotWorse
