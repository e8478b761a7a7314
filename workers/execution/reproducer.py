"""Runs a job's steps once on one toolchain, and records what happened."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from app.config import Limits
from app.domain.evidence import Run, Step
from app.domain.scripts import is_archive, is_script
from app.domain.spec import JobSpec
from app.errors import InputError, MachineError
from workers.execution.output import condense
from workers.execution.process import Bounds, oom_kills
from workers.execution.sandbox import SYSTEM_PATH, Sandbox
from workers.toolchains.host import Host
from workers.watch import Watch

_FULL_DISK_BYTES = 16 << 20
_UNPACK_SECONDS = 600


@dataclass(frozen=True)
class Toolchain:
    folder: Path
    """Its tools are in bin/."""
    is_llvm: bool
    mount_at: str | None = None
    """Where it expects to be, if that is not where it lies."""


@dataclass(frozen=True)
class Reproducer:
    spec: JobSpec
    files: Mapping[str, bytes]
    host: Host
    limits: Limits
    watch: Watch

    def run(self, toolchain: Toolchain) -> Run:
        with self.host.scratch() as folder:
            self._lay_out(folder, toolchain)
            steps: list[Step] = []
            for name, script in self.spec.scripts.items():
                if name != "run" or steps[-1].succeeded:
                    self.watch.say(f"$ {script}")
                    sandbox = self._sandbox(folder, toolchain)
                    steps.append(self._step(name, ["bash", "-c", script], sandbox, folder, self.spec.timeout))
            return Run(steps=tuple(steps))

    def _lay_out(self, folder: Path, toolchain: Toolchain) -> None:
        (folder / "work").mkdir()
        for name, content in self.files.items():
            path = folder / "work" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.replace(b"\r\n", b"\n") if is_script(name, content) else content)
            path.chmod(0o755)
        for name in filter(is_archive, self.files):  # in the sandbox, whose walls and limits hold an archive too
            unpack = ["cmake", "-E", "tar", "xf", f"./{name}"]
            step = self._step("unpack", unpack, self._sandbox(folder, toolchain), folder, _UNPACK_SECONDS)
            if not step.succeeded:
                reason = f"it exceeds the limit on {step.limit}" if step.limit else step.output.strip()[:200]
                raise InputError(f"{name} cannot be unpacked ({reason}); pack it again.")

    def _sandbox(self, folder: Path, toolchain: Toolchain) -> Sandbox:
        sandbox, host = self.host.sandbox(folder)
        root = sandbox.mount(toolchain.folder, toolchain.mount_at)
        # The guards stop a tool that this toolchain lacks from being taken, silently, from the system.
        guards = [f"{host}/guards"] if toolchain.is_llvm else []
        sandbox.env["PATH"] = ":".join([f"{root}/bin", *guards, *SYSTEM_PATH, f"{host}/fallbacks"])
        sandbox.env["LLVM_SYMBOLIZER_PATH"] = f"{host}/bin/llvm-symbolizer"
        return sandbox

    def _step(self, name: str, argv: Sequence[str], sandbox: Sandbox, folder: Path, seconds: float) -> Step:
        chunks: list[str] = []

        def receive(text: str) -> None:
            chunks.append(text)
            self.watch.log(text)

        work, kills = sandbox.mount(folder / "work", "work", writable=True), oom_kills()
        ended = sandbox.run(argv, work, receive, self.watch, Bounds(seconds, self.limits, folder))
        if ended.code and not ended.exceeded and oom_kills() > kills:
            raise MachineError("The machine ran out of memory during the run; give it more, or less other work.")
        if ended.exceeded != "disk" and shutil.disk_usage(folder).free < _FULL_DISK_BYTES:
            raise MachineError(f"The disk that holds {self.host.home} is full; free some space.")
        self.watch.say(f"[over the limit on {ended.exceeded}]" if ended.exceeded else f"[exit code {ended.code}]")
        return Step(
            name=name,
            exit_code=ended.code,
            output=condense("".join(chunks), self.spec.patterns),
            seconds=ended.seconds,
            timed_out=ended.exceeded == "time",
            limit=None if ended.exceeded == "time" else ended.exceeded,
        )
