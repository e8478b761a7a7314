"""Whether smaller files still show the job's bug, and no other."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from app.criteria.comparisons import behaviour
from app.criteria.criteria import Criterion
from app.criteria.failures import Failure, read_failure
from app.model.evidence import Run
from app.model.scripts import runs_a_program
from app.planner.reduction import Objection
from workers.run.executor import Reproducer
from workers.run.sandbox import Sandbox
from workers.run.toolchain import Toolchain

_ERRORS = "uninitialized return-type implicit-function-declaration implicit-int int-conversion format array-bounds"
_CHECKS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-ftrivial-auto-var-init=pattern"]
# clang's driver applies these edits to every command line.
_STRICT = " ".join(["#", "O0", "x-w", *(f"+{flag}" for flag in _CHECKS), *(f"+-Werror={e}" for e in _ERRORS.split())])


class Side(NamedTuple):
    reproducer: Reproducer
    toolchain: Toolchain

    def run(self, files: Mapping[str, bytes]) -> Run:
        return replace(self.reproducer, files=files).run(self.toolchain)


@dataclass(frozen=True)
class Judge:
    criterion: Criterion
    failure: Failure | None
    """Of the files as they came. A job's rules may accept other failures too."""
    bad: Side
    good: Side | None

    @property
    def is_about_a_program(self) -> bool:
        """Then the compiler's work may be right, and the program wrong."""
        return runs_a_program(self.criterion.spec) and not (self.failure and self.failure.is_compilers)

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

        def strictly(sandbox: Sandbox, _host: str) -> None:
            sandbox.env |= {"CCC_OVERRIDE_OPTIONS": _STRICT, "ASAN_OPTIONS": "detect_leaks=0"}

        reproducer, reference = self.bad.reproducer, bad.step("reference")
        spec = reproducer.spec.model_copy(update={"reference": None, "control": None})
        own_clang = Toolchain(reproducer.host.prefix, is_llvm=True, mount_at="host", library_folders=())
        checked = replace(reproducer, spec=spec, files=files, instrument=strictly).run(own_clang)
        right = (
            behaviour(reference.output, reference) if reference else good and behaviour(good.transcript, good.outcome)
        )
        if behaviour(checked.transcript, checked.outcome) == right:
            return None
        return Objection("undefined", str(read_failure(checked.outcome) or "it prints something else"))
