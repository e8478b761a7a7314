"""Bad is printing what a report quotes: wrong IR or assembly, or a program's wrong output."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from app.criteria.code import functions, holds_lines, instructions
from app.criteria.criterion import Criterion, Judgement
from app.model.run import Run
from app.model.wording import shorten

if TYPE_CHECKING:
    from app.criteria.samples import Samples


@dataclass(frozen=True, kw_only=True)
class ByQuote(Criterion):
    kind: Literal["quoted code"] = "quoted code"
    wrong: tuple[str, ...]
    right: tuple[str, ...] = ()
    is_code: bool = True
    are_far_apart: bool = False
    """The toolchains are releases, between which instructions move for many reasons."""

    @classmethod
    def from_failing(cls, samples: Samples) -> ByQuote | None:
        if not (samples.symptom and samples.quotes_output and cls.tells_the_ends_apart(samples)):
            return None
        return replace(cls._of(samples), **samples.shared, are_far_apart=samples.are_releases)

    @classmethod
    def tells_the_ends_apart(cls, samples: Samples) -> bool:
        """As far as they have been run. If it does not, they are compared with each other."""
        quote, good = cls._of(samples), samples.good if "good" in samples.claimed else None
        if good and quote._is_in(good[0]):
            return False
        is_compared = good is not None and "bad" in samples.claimed
        return not (is_compared and samples.bad and not any(map(quote._is_in, samples.bad)))

    @classmethod
    def _of(cls, samples: Samples) -> ByQuote:
        symptom = samples.symptom
        assert symptom
        is_code = symptom.kind == "wrong-code"
        wrong, right = (symptom.message, "") if is_code else (symptom.output, symptom.expected)
        return cls(wrong=(*wrong.splitlines(),), right=(*right.splitlines(),), is_code=is_code)

    def decide(self, run: Run) -> Judgement | None:
        if not self.ran_cleanly(run) or (self.is_code and instructions(run.outcome.output) is None):
            return None
        if self._is_in(run):
            return Judgement("bad", f"the quoted {'code' if self.is_code else 'output'}")
        if self.are_far_apart and any(_kinds(each) == _kinds(self._function(run)) for each in _results(run)):
            return Judgement("other", "the quoted instructions, in another order")
        if not self.right:
            return Judgement("good", f"other {'code' if self.is_code else 'output'}")
        return Judgement("good") if holds_lines(run.outcome.output.split("\n"), self.right) else None

    def describe(self) -> str:
        if self.is_code:
            return "the code that the report quotes"
        return f"it prints `{shorten(next((line for line in self.wrong if line not in self.right), ''), 200)}`"

    @property
    def needs_a_contrast(self) -> bool:
        return not (self.is_code or self.right)

    def _is_in(self, run: Run) -> bool:
        output = run.outcome.output
        if not self.is_code:
            return holds_lines(output.split("\n"), self.wrong)
        if quoted := self._function(run):
            return quoted in _results(run)
        return holds_lines(instructions(output) or (), self.wrong)

    def _function(self, run: Run) -> tuple[str, ...]:
        """If one is quoted. The step `control` may print it as this toolchain spells it."""
        respelled = functions(control.output) if (control := run.step("control")) else []
        return next(iter(respelled or functions("\n".join(self.wrong))), ())


def _results(run: Run) -> list[tuple[str, ...]]:
    """A report's input often holds Alive2's target too, which is no result."""
    return functions(re.sub(r"(?m)^define [^@\n]*@tgt\(", "", run.outcome.output))


def _kinds(function: tuple[str, ...]) -> list[str]:
    """Its instructions, without their order and their values. In one or two, the values are all that can differ."""
    return sorted(re.sub(r"%\d+", "%", line) for line in function) if len(function) > 2 else [*function]
