"""What a reproducer uses. Runs show it; its text is only the first guess."""

from collections.abc import Iterable, Mapping
from typing import Self

from app.model.builds.tools import TOOLS, tools_in
from app.model.run import Run
from app.model.scripts import is_archive, is_script
from app.model.shell import Command
from app.model.spec import JobSpec
from app.model.value import Value

_MOST_CALLS = 500


class Usage(Value):
    """As far as runs have shown it."""

    calls: tuple[str, ...] = ()
    gpu: str | None = None
    """Its last step started a program for this vendor or architecture."""

    def after(self, runs: Iterable[Run]) -> Self:
        calls, gpu = dict.fromkeys(self.calls), self.gpu
        for run in runs:
            missing = [step.missing for step in run.steps if step.missing in TOOLS and step.name != "canary"]
            calls |= dict.fromkeys([*filter(None, missing), *run.calls])
            gpu = gpu or run.outcome.lacked_gpu
        return self.model_copy(update={"calls": tuple(calls)[:_MOST_CALLS], "gpu": gpu})

    @property
    def commands(self) -> list[Command]:
        return [Command(tuple(call.split())) for call in self.calls]


def is_project(spec: JobSpec, files: Mapping[str, bytes]) -> bool:
    return bool(spec.source) or spec.reproducer.calls_a_build_system or any(map(is_archive, files))


def is_indirect(spec: JobSpec, files: Mapping[str, bytes]) -> bool:
    """Whether it may call tools that its steps do not show."""
    has_scripts = any(is_script(name, content) for name, content in files.items())
    return is_project(spec, files) or spec.reproducer.calls_lit or has_scripts


def default_compilers(spec: JobSpec, files: Mapping[str, bytes]) -> dict[str, str]:
    """The environment for a project that leaves the choice of its compilers open."""
    names_none = not (spec.build.tools or any(map(tools_in, spec.reproducer.commands(files))))
    if spec.source or (names_none and is_project(spec, files)):
        return {"CC": "clang", "CXX": "clang++", "FC": "flang"}
    return {}
