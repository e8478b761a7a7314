"""Reduces a job's files one by one, and hands over each smaller set as soon as it is found."""

import hashlib
import re
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

from app.model.builds.tools import drivers_in
from app.model.result import Reduction
from app.planner.reduction import Objection
from app.planner.tasks import ReduceInput
from app.queue.outcomes import Reduced
from app.report.export import REDUCED, bundle
from app.report.reduction import Ending, declined, progress, reduced
from workers.context import TaskContext, TimeIsUpError
from workers.reduction.driver import drive
from workers.reduction.judge import Judge
from workers.reduction.reducers import CXX, C, Reducers, is_reducible, suffix_of
from workers.reduction.to_ir import as_ir

_COMMENTS = re.compile(
    rb"(?m)^(?:; (?:ModuleID|Function Attrs)|source_filename = \"input).*\n"
)  # that LLVM's printer adds


@dataclass
class Reducing:
    task: ReduceInput
    judge: Judge
    reducers: Reducers
    keep: Callable[[Reduced], object]
    context: TaskContext
    """For progress. That of the judge's runs is quiet, and holds the time that is allowed."""
    _best: dict[str, bytes] = field(default_factory=dict)
    _verdicts: dict[bytes, bool] = field(default_factory=dict)
    _used: list[str] = field(default_factory=list)
    _is_ir_of_source: bool = False
    _bytes_before: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def perform(self) -> Reduced:
        self._best = dict(self.judge.bad.executor.files)
        self._bytes_before = _size(self._best)
        try:
            objection = self._unfit() or self.judge.objection(self._best) or self._reduce()
        except TimeIsUpError:
            return self._so_far("time")
        return Reduced(declined(objection, self.task.target), {}) if objection else self._so_far("done")

    def _unfit(self) -> Objection | None:
        spec, inputs = self.judge.spec, set(map(suffix_of, filter(is_reducible, self._best)))
        if not inputs:
            return Objection("no_input")
        if not self.judge.is_about_a_program:
            return None
        if self.task.on.gpus or not inputs <= C | CXX:
            return Objection("unguarded")
        return None if self.judge.good or spec.reference else Objection("nothing_right")

    def _reduce(self) -> Objection | None:
        spec = self.judge.spec
        if any("clang" in drivers_in(each) for each in spec.reproducer.commands(self._best)) and (
            ir := as_ir(self.judge)
        ):
            (self.judge, self._best), self._is_ir_of_source = ir, True
            self.context.say(f"Going on with its IR: {self.judge.spec.command}")
        names = sorted(filter(is_reducible, self._best), key=lambda name: -len(self._best[name]))
        problems = [self._reduce_file(name) for name in names]
        return Objection("reducers", problems[0] or "") if all(problems) and not self._used else None

    def _reduce_file(self, name: str) -> str | None:
        """Returns why no reducer got to its end."""
        executor, problems = self.judge.bad.executor, []
        for reducer in self.reducers.for_file(name, self.judge.spec.command):
            self.context.say(f"Reducing {name} with {reducer.name}")

            def keeps(content: bytes, by: str = reducer.name) -> bool:
                content = _COMMENTS.sub(b"", content).lstrip() if suffix_of(name) == ".ll" else content
                return self._consider({**self._best, name: content}, by)

            problem = drive(reducer, self._best[name], keeps, executor.host, executor.limits, executor.context)
            if not problem:
                return None
            problems.append(f"{reducer.name}: {problem}")
            self.context.say(problems[-1])
        return problems[0]

    def _consider(self, files: dict[str, bytes], reducer: str) -> bool:
        key = hashlib.sha256(repr(files).encode()).digest()
        if key not in self._verdicts:
            self._verdicts[key] = not self.judge.objection(files)
        with self._lock:
            if self._verdicts[key] and _size(files) < _size(self._best):
                self._best = files
                if reducer not in self._used:
                    self._used.append(reducer)
                self.keep(self._so_far("running"))
                self.context.say(progress(self._bytes_before, _size(files), len(self._verdicts)))
        return self._verdicts[key]

    def _so_far(self, ending: Ending) -> Reduced:
        task, criterion, sizes = self.task, self.judge.criterion, (self._bytes_before, _size(self._best))
        good = task.good.target if task.good else None
        summary = reduced(*sizes, task.target, good, self._used, ending, self._is_ir_of_source)
        reduction = Reduction(
            summary=summary,
            on=task.target,
            against=good,
            bytes_before=sizes[0],
            bytes_after=sizes[1],
            tests=len(self._verdicts),
            command=self.judge.spec.command,
            files=(REDUCED,),
            is_final=ending != "running",
        )
        return Reduced(reduction, {REDUCED: bundle(self.judge.spec, criterion, self._best, good, task.target)})


def _size(files: dict[str, bytes]) -> int:
    return sum(map(len, files.values()))
