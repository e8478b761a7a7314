"""Turns a crash of clang's optimiser or back end into a job on IR, which reduces faster and further."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from app.criteria.by_failure import ByFailure
from app.criteria.failure import ABORTS
from app.criteria.reading import read_failure
from app.model.spec import BuildOptions, JobSpec
from workers.passes.counting import Counter
from workers.reduction.judge import Judge, Side

_NAME = "repro.ll"


def as_ir(judge: Judge) -> tuple[Judge, dict[str, bytes]] | None:
    """None unless the IR crashes in the same way, and the good toolchain can read it and passes."""
    crash = judge.failure
    if not (crash and crash.kind in ABORTS and crash.in_llvm):
        return None
    old = judge.spec
    for command, ir in _jobs(*Counter(*judge.bad).ir_of_crash()):
        build, files = BuildOptions(assertions=old.build.assertions), {_NAME: ir.encode()}
        spec = JobSpec(command=command, build=build, **old.model_dump(include={"title", "project", "find", "timeout"}))
        bad, good = (_with(spec, side) if side else None for side in (judge.bad, judge.good))
        assert bad
        failure = read_failure(bad.run(files).outcome)
        if failure and failure.matches(replace(crash, step="command")):
            on_ir = Judge(spec, ByFailure(failures=(failure,)), failure, bad, good, judge.runner)
            if not on_ir.objection(files):
                return on_ir, files
    return None


def _jobs(unoptimised: str, optimised: str, arguments: str) -> Iterator[tuple[str, str]]:
    """Commands, each with its input. The last serves a toolchain that has only clang."""
    words = shlex.split(arguments)
    level = next((word for word in reversed(words) if re.fullmatch("-O[0-3sz]", word)), "-O0")
    options = [option for flag, option in pairwise(words) if flag == "-mllvm"]
    if unoptimised and not optimised:
        yield shlex.join(["opt", f"-passes=default<{level[1:]}>", *options, "-disable-output", _NAME]), unoptimised
    if optimised:
        yield shlex.join(["llc", re.sub("[sz]", "2", level), *options, _NAME, "-o", "/dev/null"]), optimised
    if unoptimised:
        triple, flags = words[words.index("-triple") + 1], [word for each in options for word in ("-mllvm", each)]
        flags += [word for word in words if word.startswith("-vectorize-")]
        yield shlex.join(["clang", "-cc1", "-triple", triple, level, *flags, "-S", _NAME]), unoptimised


def _with(spec: JobSpec, side: Side) -> Side:
    return Side(replace(side.executor, spec=spec, gpus=None), side.toolchain)
