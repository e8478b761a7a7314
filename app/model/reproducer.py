"""What is run on each toolchain. The planner knows it only by its key, and by whether it runs a program."""

import hashlib
import json
from collections.abc import Mapping

from app.model.builds.tools import TOOLS, tools_in
from app.model.reproducers.run_lines import commands_of_test
from app.model.scripts import commands_of_file
from app.model.shell import Command, commands_in
from app.model.value import Value

LIT = ("lit", "llvm-lit")
_BUILD_SYSTEMS = {"cmake", "make", "gmake", "ninja", "meson", "./configure"}
_INTERPRETERS = {"lli", "mlir-runner", "mlir-cpu-runner"}


class Reproducer(Value):
    """Its steps. The job's files go with each of its reproducers."""

    command: str
    run: str | None = None
    reference: str | None = None
    control: str | None = None

    @property
    def key(self) -> str:
        """Stored with each run."""
        return hashlib.sha256(json.dumps(self.scripts).encode()).hexdigest()[:16]

    @property
    def scripts(self) -> dict[str, str]:
        """By the names of the steps, in the order in which they run."""
        return {name: script for name, script in self if script}

    @property
    def last_step(self) -> str:
        return "run" if self.run else "command"

    @property
    def runs_a_program(self) -> bool:
        """One that it has compiled, or that an interpreter does."""
        programs = [command.program for command in commands_in(self.command)]
        return bool(self.run) or any(name.startswith("./") or name in _INTERPRETERS for name in programs)

    @property
    def tools(self) -> set[str]:
        """clang and clang++ are one."""
        return {TOOLS[tool].target for command in commands_in(self.command) for tool in tools_in(command)}

    @property
    def calls_lit(self) -> bool:
        return any(command.program in LIT for command in self.commands({}))

    @property
    def calls_a_build_system(self) -> bool:
        return any(command.program in _BUILD_SYSTEMS for command in self.commands({}))

    def commands(self, files: Mapping[str, bytes]) -> list[Command]:
        """Those of its steps, and of the scripts and lit tests among the files."""
        commands = [command for script in self.scripts.values() for command in commands_in(script)]
        has_tests = any(command.program in LIT for command in commands)
        for name, content in files.items():
            commands += (has_tests and commands_of_test(name, content)) or commands_of_file(name, content)
        return commands

    def named_among(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """The files that its steps name, as opposed to those that a build system may or may not use."""
        words = {word.removeprefix("./") for command in self.commands({}) for word in command.words}
        return dict(files) if self.calls_lit else {name: files[name] for name in files.keys() & words}

    def __str__(self) -> str:
        return " && ".join(script for script in (self.command, self.run) if script and script != "true") or "true"
