"""Bad is too many instructions in the code that the compiler prints."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from app.criteria.code import instructions
from app.criteria.criterion import Criterion, Judgement
from app.criteria.unlearned import NoCriterion, NoLonger
from app.model.run import Run

if TYPE_CHECKING:
    from app.criteria.samples import Samples


@dataclass(frozen=True, kw_only=True)
class ByLength(Criterion):
    kind: Literal["length"] = "length"
    good_count: int
    bad_count: int

    @classmethod
    def from_failing(cls, samples: Samples) -> ByLength | None:
        """From the first code that has the quoted opcodes in a row. Registers and constants change too easily."""
        symptom = samples.symptom
        if not (symptom and symptom.kind == "worse-code" and symptom.message and samples.may_exit_0):
            return None
        for code in filter(None, (instructions(run.outcome.output) for run in samples.bad)):
            opcodes = " ".join(line.split()[0].rstrip(";") for line in code)
            if f" {symptom.message} " in f" {opcodes} ":
                return cls(**samples.shared, good_count=max(len(code) - symptom.excess, 0), bad_count=len(code))
        return None

    @classmethod
    def runs_to_compare(cls, samples: Samples) -> int:
        is_wanted = samples.kind == "worse-code" and samples.may_exit_0 and bool(samples.claimed)
        return int(is_wanted and not cls.from_failing(samples))

    @classmethod
    def from_both(cls, samples: Samples, good: Sequence[Run]) -> Criterion | NoCriterion:
        fewer, count = (len(instructions(runs[0].outcome.output) or ()) for runs in (good, samples.bad))
        return cls(**samples.shared, good_count=fewer, bad_count=count) if count > fewer > 0 else NoLonger(fewer, count)

    def decide(self, run: Run) -> Judgement | None:
        if not self.ran_cleanly(run) or (code := instructions(run.outcome.output)) is None:
            return None
        return Judgement("bad" if len(code) > self._most else "good", f"{len(code)} instructions")

    def describe(self) -> str:
        return f"more than {self._most} instructions (good end {self.good_count}, bad end {self.bad_count})"

    @property
    def _most(self) -> int:
        return (self.good_count + self.bad_count) // 2
