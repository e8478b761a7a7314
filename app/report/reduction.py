"""A reduction, in words."""

from collections.abc import Sequence
from typing import Literal

from app.model.result import Reduction
from app.model.targets import Target
from app.planner.reduction import Objection
from app.report.sentences import counted

Ending = Literal["running", "time", "done"]
_ENDINGS = {
    "running": " That is the best so far.",
    "time": " The time ran out; raise 'budget.reduce_minutes' to go further.",
    "done": "",
}
_WHY_NOT = {
    "passes": "{on} no longer fails in the same way",
    "fails_on_good": "the good toolchain no longer passes",
    "undefined": "the program must be free of undefined behaviour, and under sanitizers it does not pass",
    "unguarded": ("a smaller program may gain undefined behaviour, which sanitizers find only in C and C++ on the CPU"),
    "nothing_right": "nothing tells the program's right result; add 'reference', or give a 'good' that passes",
    "no_input": "the job has no file of source or IR outside an archive",
    "flaky": "the job fails only now and then, so a smaller input cannot be judged",
    "metric": "a smaller input has another number, so a metric cannot judge it",
    "reducers": "no reducer can work on the input",
}


def declined(objection: Objection, on: Target) -> Reduction:
    why = _WHY_NOT[objection.why].format(on=on)
    detail = f" ({objection.detail})" if objection.detail else ""
    return Reduction(summary=f"Not reduced: {why}{detail}.", on=on)


def progress(before: int, after: int, tests: int) -> str:
    return f"{after:,} of {counted(before, 'byte')} left, after {counted(tests, 'test')}"


def reduced(
    before: int, after: int, bad: Target, good: Target | None, reducers: Sequence[str], ending: Ending, is_ir: bool
) -> str:
    what = f"{counted(after, 'byte')} of IR" if is_ir else counted(after, "byte")
    start = f"{' and '.join(reducers)} took {counted(before, 'byte')} down to {what}"
    start = start if reducers else f"Nothing smaller than {what} was found"
    checked = f"and passes on {good}" if good else "but no good toolchain was there to check it"
    return f"{start}. It fails in the same way on {bad}, {checked}.{_ENDINGS[ending]}"
