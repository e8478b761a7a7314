"""Failures that are the installation's, and not LLVM's."""

import re

from app.criteria.failures import Failure, read_failure
from app.model.evidence import Run
from app.model.patterns import per_line
from app.model.spec import JobSpec

_LACK = re.compile(
    r"(?i)cannot (?:find|open|determine)|not found|no such|no library|unable to|not compiled in|command failed|linker"
)


def gap_in(run: Run, spec: JobSpec) -> str | None:
    """What the toolchain lacks, if that is why the run failed. A job's rule may ask for the very message, though."""
    failure = read_failure(run.outcome)
    if not failure or _is_asked_for(run, spec):
        return None
    if failure.kind == "missing":
        return (
            None if run.outcome.exit_code == 127 and _asks_for_127(spec) and not run.outcome.missing else str(failure)
        )
    return f"this toolchain fails on a trivial input too ({failure})" if fails_on_anything(run) else None


def fails_on_anything(run: Run) -> bool:
    """The job's commands fail in the same way with trivial sources."""
    smoke, failure = run.step("smoke"), read_failure(run.outcome)
    trivial = smoke and read_failure(smoke.model_copy(update={"name": run.outcome.name}))
    if not (smoke and failure and trivial):
        return False
    if failure.kind == trivial.kind == "linker":  # each source misses other symbols of the same library
        return True
    return failure.matches(trivial) and not _is_about_flags(trivial, smoke.output)


def has_worked(run: Run) -> bool:
    """The toolchain compiled the job's sources, or trivial ones."""
    smoke = run.step("smoke")
    return smoke.succeeded if smoke else read_failure(run.steps[0]) is None


def _is_about_flags(failure: Failure, output: str) -> bool:
    """A driver that wrongly refuses a flag does so for any input."""
    if failure.kind == "rejected":
        return True
    return failure.kind == "diagnostic" and failure.by_driver and not _LACK.search(output)


def _is_asked_for(run: Run, spec: JobSpec) -> bool:
    return any(per_line(pattern).search(run.outcome.output) for rule in spec.bad_when for pattern in rule.output)


def _asks_for_127(spec: JobSpec) -> bool:
    return any(rule.exit_codes == (127,) for rule in spec.bad_when)
