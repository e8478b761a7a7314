"""Finds the guilty pass on one toolchain, with the IR around it."""

import difflib
import re
from contextlib import suppress

from app.model.result import Explanation
from app.model.wording import shorten
from app.planner.pass_search import Counted, Guilty, Limits, NoPass, PassSearch
from app.planner.tasks import FindPass
from app.queue.outcomes import Explained
from app.report.passes import explanation_of
from workers.context import TaskContext, TimeIsUpError
from workers.passes.counting import Counter
from workers.passes.opt_command import OptCommands
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

_DIFF_LINES = 400
_DIFF_COLUMNS = 300
_NUMBERED = re.compile(r"(?<=\w) !\d+\b| #\d+\b")
# A dump of a pass that crashed runs on into the crash's message.
_END_OF_DUMP = re.compile(r"(?m)^(?:\}$|(?:attributes #|!|@|declare |# End machine code)).*\n")


def explain(task: FindPass, executor: Executor, toolchain: Toolchain, context: TaskContext) -> Explained:
    """The executor's own context is quiet, and holds the time that is allowed."""
    counter, failure = Counter(executor, toolchain), task.failure

    def run_with(limits: Limits | None) -> Counted:
        context.say("Running with every pass" if limits is None else f"Running with {sum(limits.values())} passes")
        return counter.count(limits)

    try:
        found = PassSearch(task.criterion, failure, executor.spec.reproducer.runs_a_program, run_with).find()
    except TimeIsUpError:
        found = NoPass("time")
    explained = Explained(explanation_of(found, task.target), {})
    if not isinstance(found, Guilty):
        return explained
    with suppress(TimeIsUpError):  # the pass's name is worth having without the rest
        context.say("Printing the IR around that pass")
        before, after = map(_bare, counter.ir_around(found.invocation, found.limits))
        explained = _with_ir(explained.explanation, before, after)
        if "before.ll" in explained.files and toolchain.has("opt"):
            commands, name = OptCommands(executor, toolchain, before), found.invocation.pass_name
            if "after.ll" in explained.files or found.ends_in_it:
                command = commands.that_shows(name, after, None if after else failure)
                explained = Explained(explained.explanation.model_copy(update={"opt": command}), explained.files)
    return explained


def _bare(dump: str) -> str:
    body = dump.partition("\n")[2]
    return body[: max((line.end() for line in _END_OF_DUMP.finditer(body)), default=0)]


def _code(dump: str) -> list[str]:
    """Without the numbers of metadata and attributes: one change renumbers them throughout the module."""
    return [_NUMBERED.sub("", line) for line in dump.splitlines() if not line.startswith(("!", "attributes #"))]


def _with_ir(explanation: Explanation, before: str, after: str) -> Explained:
    named = {
        f"{moment}.{'mir' if '# Machine code for function' in text else 'll'}": text
        for moment, text in (("before", before), ("after", after))
        if text
    }
    lines = []
    if len(named) == 2:
        old, new = named
        lines = [*difflib.unified_diff(_code(before), _code(after), old, new, lineterm="")]
    if len(lines) > _DIFF_LINES:
        lines[_DIFF_LINES:] = [f"[{len(lines) - _DIFF_LINES} more lines]"]
    diff = "\n".join(shorten(line, _DIFF_COLUMNS) for line in lines) or None
    files = {name: text.encode() for name, text in named.items()}
    return Explained(explanation.model_copy(update={"diff": diff, "files": tuple(files)}), files)
