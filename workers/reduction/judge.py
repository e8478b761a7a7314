"""Whether smaller files still show the job's bug, and no other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.criteria.by_reference import behaviour
from app.criteria.criterion import Criterion
from app.criteria.failure import Failure
from app.criteria.reading import read_failure
from app.model.run import Run
from app.model.spec import JobSpec
from app.planner.reduction import Objection
from workers.run.executor import Executor
from workers.run.runner import Runner
from workers.run.toolchain import Toolchain

_ERRORS = "uninitialized return-type implicit-function-declaration implicit-int int-conversion format array-bounds"
_STRICT = ("-ftrivial-auto-var-init=pattern", *(f"-Werror={name}" for name in _ERRORS.split()))


class Side(NamedTuple):
    executor: Executor
    toolchain: Toolchain

    def run(self, files: Mapping[str, bytes]) -> Run:
        return replace(self.executor, files=files).run(self.toolchain)


@dataclass(frozen=True)
class Judge:
    spec: JobSpec
    criterion: Criterion
    failure: Failure | None
    """Of the files as they came. A job's rules may accept other failures too."""
    bad: Side
    good: Side | None
    runner: Runner

    @property
    def is_about_a_program(self) -> bool:
        """Then the compiler's work may be right, and the program wrong."""
        return self.spec.reproducer.runs_a_program and not (self.failure and self.failure.is_compilers)

    def objection(self, files: Mapping[str, bytes]) -> Objection | None:
        bad = self.bad.run(files)
        if (judgement := self.criterion.judge(bad)).verdict != "bad":
            return Objection("passes", judgement.reason)
        if self.failure and not ((failure := read_failure(bad.outcome)) and failure.matches(self.failure)):
            return Objection("passes", str(failure or ""))
        good = self.good.run(files) if self.good else None
        if good and (judgement := self.criterion.judge(good)).verdict != "good":
            return Objection("fails_on_good", judgement.reason)
        return self._undefined_behaviour(files, bad, good) if self.is_about_a_program else None

    def _undefined_behaviour(self, files: Mapping[str, bytes], bad: Run, good: Run | None) -> Objection | None:
        """With the node's own clang, unoptimised and under sanitizers, the program must do what is right."""
        reference = bad.step("reference")
        checked = self.runner.run_sanitized(self.bad.executor.spec, files, "address,undefined", *_STRICT)
        right = (
            behaviour(reference.output, reference) if reference else good and behaviour(good.transcript, good.outcome)
        )
        if behaviour(checked.transcript, checked.outcome) == right:
            return None
        return Objection("undefined", str(read_failure(checked.outcome) or "it prints something else"))
