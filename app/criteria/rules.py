"""One of a job's rules, as the criteria apply it."""

from collections.abc import Sequence
from dataclasses import dataclass

from app.criteria.reading import read_failure
from app.model.patterns import per_line
from app.model.run import Run


@dataclass(frozen=True, kw_only=True)
class Condition:
    step: str
    exit_codes: tuple[int, ...] = ()
    output: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    failed: bool = False
    timed_out: bool = False

    def holds(self, run: Run) -> bool:
        step = run.step(self.step)
        return (
            step is not None
            and step.timed_out == self.timed_out
            and (not self.exit_codes or step.exit_code in self.exit_codes)
            and not (self.failed and read_failure(step) is None)
            and (not self.output or shows(step.output, self.output))
            and not shows(step.output, self.unless)
        )

    def __str__(self) -> str:
        parts = [
            self.timed_out and "a time-out",
            self.failed and "any failure",
            self.exit_codes and "exit code " + " or ".join(map(str, self.exit_codes)),
            self.output and "output matching " + " or ".join(f"`{pattern}`" for pattern in self.output),
            self.unless and "no output matching " + " or ".join(f"`{pattern}`" for pattern in self.unless),
        ]
        return " and ".join(part for part in parts if isinstance(part, str)) or "any run that ends"


def shows(output: str, patterns: Sequence[str]) -> bool:
    return any(per_line(pattern).search(output) for pattern in patterns)
