"""Runs that say nothing about LLVM, because the toolchain lacks something or never got as far as the failure."""

import re
from collections.abc import Sequence
from dataclasses import replace

from app.criteria.reading import NO_GPU, read_failure, rejection
from app.criteria.rules import Condition, shows
from app.criteria.suites import why_no_test_ran
from app.model.patterns import per_line
from app.model.run import Run

_CHECKS = {"control": "the control failed", "canary": "the toolchain's own test kernel did not run on the GPU"}
_LACK = re.compile(
    r"(?i)cannot (?:find|open|determine)|not found|no such|no library|unable to|not compiled in|command failed|linker"
)


def why_void(run: Run, bad_when: Sequence[Condition]) -> str | None:
    """A job's rule may ask for the very message, though."""
    asked_for = [pattern for rule in bad_when for pattern in rule.output]
    for step in run.steps:
        if step.name in _CHECKS and not step.succeeded:
            return f"{_CHECKS[step.name]}: {read_failure(step)}"
    failure = read_failure(run.outcome)
    if run.outcome.lacked_gpu and not (failure and failure.is_compilers):
        return _without_gpu(run)
    if reason := why_no_test_ran(run.outcome.output):
        return reason
    if program := run.step("run"):
        lines = per_line(NO_GPU).findall(program.output)
        if lines and not shows("\n".join(lines), asked_for):
            return f"the program never reached a GPU: {lines[0].strip()[:200]}"
    if not failure or shows(run.outcome.output, asked_for):
        return None
    if failure.kind == "missing":
        asks_for_it = run.outcome.exit_code == 127 and any(rule.exit_codes == (127,) for rule in bad_when)
        return None if asks_for_it and not run.outcome.missing else str(failure)
    return f"this toolchain fails on a trivial input too ({failure})" if fails_on_anything(run) else None


def _without_gpu(run: Run) -> str:
    needs = f"running it needs a GPU ({run.outcome.lacked_gpu})"
    if run.outcome.name != "run" or not run.steps[0].calls:
        return needs
    links = any(re.match(r"(?:clang|flang)(?!.* -[cS]\b)|ld\.lld", call) for call in run.steps[0].calls)
    return f"{'compiles and links' if links else 'compiles'}; {needs}"


def warning_signs(run: Run) -> list[str]:
    """Signs that the exit code cannot be trusted: rejected input, a missing tool, or a crash behind a pipe."""
    signs = []
    for step in (step for step in run.steps if step.name not in ("canary", "smoke", "reference")):
        if rejected := rejection(step.output):
            signs.append(f"input rejected: {rejected}")
        failure = read_failure(step)
        if failure and (step.succeeded or (failure.kind == "missing" and step.exit_code != 127)):
            signs.append(str(failure))
    return signs


def fails_on_anything(run: Run) -> bool:
    """The job's commands fail in the same way with trivial sources."""
    smoke, failure = run.step("smoke"), read_failure(run.outcome)
    trivial = smoke and read_failure(replace(smoke, name=run.outcome.name))
    if not (smoke and failure and trivial):
        return False
    # Each source misses other symbols, or other headers, of the same library.
    if failure.kind == trivial.kind == "linker" or (failure.is_absence and trivial.is_absence):
        return True
    # A driver that wrongly refuses a flag does so for any input.
    by_driver = trivial.kind == "diagnostic" and trivial.by_driver and not _LACK.search(smoke.output)
    return failure.matches(trivial) and trivial.kind != "rejected" and not by_driver


def has_worked(run: Run) -> bool:
    """The toolchain compiled the job's sources, or trivial ones."""
    smoke = run.step("smoke")
    return smoke.succeeded if smoke else read_failure(run.steps[0]) is None
