"""One `opt` command that does to the IR what the guilty pass did. It is given only if it was seen to."""

import re
import shlex
from dataclasses import dataclass, replace
from difflib import SequenceMatcher

from app.criteria.code import instructions
from app.criteria.failure import Failure
from app.criteria.reading import read_failure
from app.model.run import Step
from app.model.spec import JobSpec
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain

BEFORE = "before.ll"
_TRIES = 6
_LIST = "opt -print-passes; opt -passes='default<O2>' -print-pipeline-passes -disable-output </dev/null"


@dataclass(frozen=True)
class OptCommands:
    executor: Executor
    toolchain: Toolchain
    before: str

    def that_shows(self, pass_name: str, after: str, failure: Failure | None) -> str | None:
        """`failure` is the crash or hang, if the pass never ended."""
        for name in self._likeliest(pass_name):
            command = shlex.join(["opt", f"-passes={name}", "-S", BEFORE])
            if failure:
                seen = read_failure(self._run(command))
                if seen and seen.matches(replace(failure, step=seen.step, pass_name="")):
                    return command
            # Held against the IR that the same tool prints, so that long output is cut alike.
            elif self._code(command) == self._code("opt -S after.ll", after) is not None:
                return command
        return None

    def _likeliest(self, pass_name: str) -> list[str]:
        """Before LLVM 22 a pass is known by its class, and only the pipeline's name can be run."""
        listed = self._run(_LIST).output
        plain = re.findall(r"(?m)^  ([\w-]+)(?:<.*)?$", listed)
        with_options = re.findall(r"[\w-]+<[^<>()]*>(?![(\n])", listed.rstrip().rpartition("\n")[2])
        wanted = _words(pass_name.removesuffix("Pass"))

        def likeness(name: str) -> float:
            return SequenceMatcher(None, wanted, _words(name.partition("<")[0])).ratio()

        names = sorted(dict.fromkeys(plain + with_options), key=likeness, reverse=True)[:_TRIES]
        return [f"loop-mssa({name})" if name.startswith(("licm", "simple-loop-unswitch")) else name for name in names]

    def _code(self, command: str, after: str = "") -> tuple[str, ...] | None:
        step = self._run(command, after)
        return instructions(step.output) if step.succeeded else None

    def _run(self, command: str, after: str = "") -> Step:
        spec = JobSpec(command=command, timeout=self.executor.spec.timeout)
        files = {BEFORE: self.before.encode(), "after.ll": after.encode()}
        return replace(self.executor, spec=spec, files=files, gpus=None).run(self.toolchain).outcome


def _words(name: str) -> str:
    """LoopFullUnroll and loop-unroll-full come out alike."""
    return "".join(sorted(word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z0-9]+", name)))
