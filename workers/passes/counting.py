"""Puts the shim between a job's commands and its compilers, and reads what it leaves behind."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from pydantic import ValidationError

from app.model.builds.tools import COUNT_PASSES
from app.model.run import Run
from app.planner.pass_search import Counted, Invocation, Limits
from workers.packages.host import write_scripts
from workers.run.executor import Executor
from workers.run.files import read_untrusted
from workers.run.sandbox import Sandbox
from workers.run.toolchain import Toolchain

_SHIM = '#!/bin/sh\nexec {python} -IS {shim} "${{0##*/}}" "$@"\n'
_MOST_INVOCATIONS = 10_000
_LARGEST_NOTE = 1 << 14
_LARGEST_IR = 32 << 20


@dataclass(frozen=True)
class Counter:
    executor: Executor
    toolchain: Toolchain

    def count(self, limits: Limits | None) -> Counted:
        with self._run(limits) as (run, folder):
            invocations = []
            for note in sorted(folder.glob("*.note"))[:_MOST_INVOCATIONS]:
                with suppress(ValidationError):  # it is empty if no pass ran
                    line = read_untrusted(note, _LARGEST_NOTE).partition("\n")[0]
                    invocations.append(Invocation.model_validate_json(line))
        return Counted(run, sorted(invocations, key=lambda invocation: invocation.started))

    def ir_around(self, invocation: Invocation, limits: Limits) -> tuple[str, str]:
        """Before and after its last pass, each under LLVM's own header. Either may be empty."""
        with self._run(limits, dump=invocation) as (_, folder):
            return _whole(folder / "before.ir"), _whole(folder / "after.ir")

    def ir_of_crash(self) -> tuple[str, str, str]:
        """Of the clang process that fails: its IR before and after the optimiser, and its arguments."""
        with self._run(None, keeps_ir=True) as (_, folder):
            return _whole(folder / "unoptimised.ir"), _whole(folder / "optimised.ir"), _whole(folder / "arguments")

    @contextmanager
    def _run(
        self, limits: Limits | None, dump: Invocation | None = None, *, keeps_ir: bool = False
    ) -> Iterator[tuple[Run, Path]]:
        with self.executor.host.scratch() as scratch:
            (folder := scratch / "passes").mkdir()
            plan = {"limits": limits, "dump": dump and dump.model_dump(), "keeps_ir": keeps_ir}
            (folder / "plan.json").write_text(json.dumps(plan))

            def attach(sandbox: Sandbox, host: str) -> None:
                here = sandbox.mount(Path(__file__).parent, "shim")
                script = _SHIM.format(python=f"{host}/bin/python3", shim=f"{here}/shim.py")
                write_scripts(scratch / "via", dict.fromkeys(COUNT_PASSES, script))
                sandbox.env["CULPRIT_VIA"] = sandbox.mount(scratch / "via", "via")
                sandbox.env["CULPRIT_PASSES"] = sandbox.mount(folder, "passes", writable=True)

            yield replace(self.executor, instrument=attach).run(self.toolchain), folder


def _whole(path: Path) -> str:
    text = read_untrusted(path, _LARGEST_IR)
    return text if len(text) < _LARGEST_IR else ""
