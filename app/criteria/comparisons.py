"""Criteria for a job that exits 0 when it goes wrong, so that its output must be held against another."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from app.criteria.code import instructions, without_banners
from app.criteria.criteria import Criterion, Judgement
from app.criteria.failures import Failure, read_failure
from app.model.evidence import Run, Step
from app.model.patterns import per_line
from app.model.wording import generalize

_END_OF_WARNINGS = r"^\d+ warnings? generated.*"
_TOOLS_WARNING = re.compile(r"\S*(?:clang|flang|ld)\S*: (?:warning|NOTE): ")


@dataclass(frozen=True)
class ByOutput(Criterion):
    """Each end has marks in its output that the other lacks."""

    good_marks: frozenset[str]
    bad_marks: frozenset[str]
    as_code: bool

    def _judge(self, run: Run) -> Judgement | None:
        if not self._ran_cleanly(run):
            return None
        marks = output_marks(run.outcome.output, as_code=self.as_code)
        if self.bad_marks <= marks and not self.good_marks & marks:
            return Judgement("bad", "the bad end's output")
        return Judgement("good") if self.good_marks <= marks and not self.bad_marks & marks else None

    def describe(self) -> str:
        bad, good = (
            min((m[1:] for m in marks if m[0] == "="), default="") for marks in (self.bad_marks, self.good_marks)
        )
        details = [f"`{line[:200]}` {where}" for line, where in ((bad, "when bad"), (good, "when good")) if line]
        return "different output" + (": " + ", ".join(details) if details else "")


@dataclass(frozen=True)
class ByInstructionCount(Criterion):
    good_count: int
    bad_count: int

    def _judge(self, run: Run) -> Judgement | None:
        if not self._ran_cleanly(run) or (code := instructions(run.outcome.output)) is None:
            return None
        return Judgement("bad" if len(code) > self.most else "good", f"{len(code)} instructions")

    def describe(self) -> str:
        return f"more than {self.most} instructions (good end {self.good_count}, bad end {self.bad_count})"

    @property
    def most(self) -> int:
        return (self.good_count + self.bad_count) // 2


@dataclass(frozen=True)
class ByQuotedCode(Criterion):
    wrong: Sequence[str]

    def _judge(self, run: Run) -> Judgement | None:
        if not self._ran_cleanly(run) or (code := instructions(run.outcome.output)) is None:
            return None
        shows = "\n".join(["", *self.wrong, ""]) in "\n".join(["", *code, ""])
        return Judgement("bad", "the quoted code") if shows else Judgement("good", "other code")

    def describe(self) -> str:
        return "the code that the report quotes"


@dataclass(frozen=True)
class ByReference(Criterion):
    failures: tuple[Failure, ...]
    """The compiler's own at the bad end. Any other is no difference in the program."""

    def _judge(self, run: Run) -> Judgement | None:
        failure, references = read_failure(run.outcome), [step for step in run.steps if step.name == "reference"]
        if not references or run.outcome.name != self.spec.last_step:
            return None
        if (own := read_failure(references[0])) and (own.is_compilers or own.kind in ("timeout", "limit", "missing")):
            return Judgement("other", f"the reference failed: {own}")
        if len({behaviour(step.output, step) for step in references}) > 1:
            return Judgement("other", "the reference prints something else each time")
        if failure and failure.is_compilers:
            return Judgement("bad", str(failure)) if any(map(failure.matches, self.failures)) else None
        if not differs_from(references[0], run):
            return None if self._warning(run) else Judgement("good")
        return Judgement("bad", str(failure or "other output than the reference"))

    def describe(self) -> str:
        return "other output or another exit code than the reference"


def differ(one: Run, other: Run) -> bool:
    """Both exit 0, and print something else."""
    marks = {output_marks(run.outcome.output, as_code=True) for run in (one, other) if run.outcome.succeeded}
    return len(marks) > 1


def differ_beyond_warnings(one: Run, other: Run) -> bool:
    """Under enough guessed flags, any two releases word some warning differently."""
    return differ(one, other) and len({behaviour(run.outcome.output, run.outcome) for run in (one, other)}) > 1


def differs_from(reference: Step, run: Run) -> bool:
    return behaviour(run.transcript, run.outcome) != behaviour(reference.output, reference)


def behaviour(output: str, last: Step) -> tuple[object, ...]:
    """Without the compiler's warnings, which differ with its flags."""
    start = max((found.end() for found in per_line(_END_OF_WARNINGS).finditer(output)), default=0)
    lines = (line for line in output[start:].strip().split("\n") if not _TOOLS_WARNING.match(line[:300]))
    return last.exit_code, last.timed_out, *filter(None, lines)


def output_marks(output: str, *, as_code: bool) -> frozenset[str]:
    """Each line as it is (=) and generalized (~), and the whole (*) for when only the order differs."""
    code = instructions(output) if as_code else None
    lines = [" ".join(line.split()) for line in code or without_banners(output).splitlines() if line.strip()]
    return frozenset([*(f"={line}" for line in lines), *(f"~{generalize(line)}" for line in lines), f"*{lines}"])
