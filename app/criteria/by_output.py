"""Both ends exit 0, and bad is printing what only the bad end prints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from app.criteria.by_reference import behaviour
from app.criteria.code import instructions, without_banners
from app.criteria.criterion import Criterion, Judgement
from app.criteria.unlearned import NoCriterion, SameOutput
from app.model.run import Run
from app.model.wording import generalize, shorten

if TYPE_CHECKING:
    from app.criteria.samples import Samples

_RUNS = 9  # to tell the lines that change by themselves


@dataclass(frozen=True, kw_only=True)
class ByOutput(Criterion):
    kind: Literal["output"] = "output"
    good_marks: frozenset[str]
    bad_marks: frozenset[str]
    as_code: bool

    @classmethod
    def runs_to_compare(cls, samples: Samples) -> int:
        # Any two toolchains differ somewhere in their code, so that needs both ends vouched for.
        is_code = samples.kind == "wrong-code" or any(instructions(run.outcome.output) for run in samples.bad[:1])
        is_vouched = "bad" in samples.claimed and ("good" in samples.claimed or not is_code)
        return _RUNS if samples.may_exit_0 and is_vouched else 0

    @classmethod
    def from_both(cls, samples: Samples, good: Sequence[Run]) -> Criterion | NoCriterion:
        # Later runs confirm the culprit. They must not move the criterion under the search.
        bad = samples.bad[: max(samples.spec.budget.attempts, _RUNS)]
        passes = [run for run in good[:_RUNS] if run.outcome.succeeded]
        # Under enough guessed flags, any two releases word some warning differently.
        if samples.symptom and len({behaviour(run.outcome.output, run.outcome) for run in (*bad, *passes)}) == 1:
            return SameOutput()
        # Between two releases, directives and attributes always differ. Between two commits, they may be the bug.
        for as_code in (True,) if samples.are_releases else (True, False):
            good_marks, bad_marks = _differences(bad, passes, as_code)
            if good_marks or bad_marks:
                return cls(**samples.shared, good_marks=good_marks, bad_marks=bad_marks, as_code=as_code)
        return SameOutput()

    def decide(self, run: Run) -> Judgement | None:
        if not self.ran_cleanly(run):
            return None
        marks = marks_of(run, self.as_code)
        if self.bad_marks <= marks and not self.good_marks & marks:
            return Judgement("bad", "the bad end's output")
        return Judgement("good") if self.good_marks <= marks and not self.bad_marks & marks else None

    def describe(self) -> str:
        details = []
        for marks, verdict in ((self.bad_marks, "bad"), (self.good_marks, "good")):
            if lines := [mark[1:] for mark in marks if mark[0] == "="]:
                details.append(f"`{shorten(min(lines), 200)}` when {verdict}")
        return f"different output: {', '.join(details)}" if details else "different output"


def marks_of(run: Run, as_code: bool = True) -> frozenset[str]:
    """Each line as it is (=) and generalized (~), and the whole (*) for when only the order differs."""
    output = run.outcome.output
    code = instructions(output) if as_code else None
    lines = [" ".join(line.split()) for line in code or without_banners(output).splitlines() if line.strip()]
    return frozenset([*(f"={line}" for line in lines), *(f"~{generalize(line)}" for line in lines), f"*{lines}"])


def _differences(
    bad_runs: Sequence[Run], good_runs: Sequence[Run], as_code: bool
) -> tuple[frozenset[str], frozenset[str]]:
    """The marks that only the good end has, and those of the bad."""
    good, bad = ([marks_of(run, as_code) for run in runs] for runs in (good_runs, bad_runs))
    always_good, ever_good = frozenset.intersection(*good), frozenset.union(*good)
    wrong = [marks for marks in bad if always_good - marks] or bad  # a flaky bad end is sometimes right
    noisy = {generalize(mark[1:]) for mark in ever_good - always_good}  # timings and the like
    good_marks = always_good - frozenset.union(*wrong)
    bad_marks = frozenset(m for m in frozenset.intersection(*wrong) - ever_good if generalize(m[1:]) not in noisy)
    orders = {mark for mark in good_marks | bad_marks if mark[0] == "*"}
    return (good_marks, bad_marks) if orders == good_marks | bad_marks else (good_marks - orders, bad_marks - orders)
