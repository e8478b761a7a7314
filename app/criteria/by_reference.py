"""Bad is behaving otherwise than a reference command does on the same toolchain."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from app.criteria.by_failure import ByFailure
from app.criteria.criterion import Criterion, Judgement
from app.criteria.failure import Failure
from app.criteria.reading import read_failure
from app.model.patterns import per_line
from app.model.run import Run, Step

if TYPE_CHECKING:
    from app.criteria.samples import Samples

_END_OF_WARNINGS = r"^\d+ warnings? generated.*"
_TOOLS_WARNING = re.compile(r"\S*(?:clang|flang|ld)\S*: (?:warning|NOTE): ")


@dataclass(frozen=True, kw_only=True)
class ByReference(Criterion):
    kind: Literal["reference"] = "reference"
    failures: tuple[Failure, ...] = ()
    """The compiler's own at the bad end. Any other is no difference in the program."""

    @classmethod
    def from_failing(cls, samples: Samples) -> ByReference | None:
        if not samples.spec.reference:
            return None
        counts = "bad" in samples.claimed and not samples.symptom
        failures = ByFailure.from_failing(samples).failures if counts else ()
        return cls(**samples.shared, failures=tuple(failure for failure in failures if failure.is_compilers))

    def decide(self, run: Run) -> Judgement | None:
        failure, references = read_failure(run.outcome), [step for step in run.steps if step.name == "reference"]
        if not references or run.outcome.name != self.last_step:
            return None
        own = read_failure(references[0])
        if own and (own.is_compilers or own.is_absence or own.kind in ("timeout", "limit", "missing")):
            return Judgement("other", f"the reference failed: {own}")
        if len({behaviour(step.output, step) for step in references}) > 1:
            return Judgement("other", "the reference prints something else each time")
        if failure and failure.is_compilers:
            return Judgement("bad", str(failure)) if any(map(failure.matches, self.failures)) else None
        if not differs_from(references[0], run):
            return None if self.warning(run) else Judgement("good")
        return Judgement("bad", str(failure or "other output than the reference"))

    def describe(self) -> str:
        return "other output or another exit code than the reference"

    def unasked_failure(self, run: Run) -> Failure | None:
        failure = read_failure(run.outcome)
        return super().unasked_failure(run) if failure and (failure.is_compilers or failure.is_absence) else None


def differs_from(reference: Step, run: Run) -> bool:
    return behaviour(run.transcript, run.outcome) != behaviour(reference.output, reference)


def behaviour(output: str, last: Step) -> tuple[object, ...]:
    """Without the compiler's warnings, which differ with its flags."""
    start = max((found.end() for found in per_line(_END_OF_WARNINGS).finditer(output)), default=0)
    lines = (line for line in output[start:].strip().split("\n") if not _TOOLS_WARNING.match(line[:300]))
    return last.exit_code, last.timed_out, *filter(None, lines)
