"""Runs a job's steps once on one toolchain, and records what happened."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from app.config import Limits
from app.criteria.output import condense
from app.criteria.reading import read_failure
from app.criteria.steps import RunScript, run_steps
from app.errors import MachineError
from app.model.builds.tools import drivers_in
from app.model.reproducers.run_lines import with_lit_config
from app.model.run import Run, Step
from app.model.spec import JobSpec
from app.model.usage import default_compilers, is_project
from workers.context import TaskContext
from workers.gpus.cards import Card
from workers.gpus.setup import GpuSetup
from workers.packages.host import Host, require_room, write_scripts
from workers.run import smoke, surroundings
from workers.run.calls import Recording, note_libraries
from workers.run.files import lay_out
from workers.run.process import Bounds, oom_kills
from workers.run.sandbox import Sandbox
from workers.run.toolchain import Toolchain

_CANARY_SECONDS = 300


@dataclass(frozen=True)
class Executor:
    spec: JobSpec
    files: Mapping[str, bytes]
    host: Host
    limits: Limits
    context: TaskContext
    gpus: GpuSetup | None = None
    instrument: Callable[[Sandbox, str], None] | None = None
    """Changes the sandbox of the job's own steps. It is also given the path of the node's tools."""
    lacking_gpu: str | None = None
    """The step `run` needs this, and is left out."""

    def run(self, toolchain: Toolchain) -> Run:
        """Without a smoke test."""
        self.context.check()
        return self._runs(toolchain, 1)[0]

    def repeat(self, toolchain: Toolchain, times: int) -> list[Run]:
        runs = self._runs(toolchain, times)
        failed = [run for run in runs if _may_be_a_gap(run)]
        if not (failed and toolchain.is_llvm and (trivial := self._smoke_test(toolchain))):
            return runs
        return [replace(run, steps=(*run.steps, trivial)) if run in failed else run for run in runs]

    @contextmanager
    def after_command(self, toolchain: Toolchain) -> Iterator[tuple[Recording, Step, Callable[[str], Step]]]:
        """What the step `command` called, and a way to run more scripts in the folder that it left."""
        with self.host.scratch() as folder:
            self._lay_out(folder)
            argv = ["bash", "-c", self.spec.command]
            step, recording = self._step("command", argv, self._sandbox(folder, toolchain), folder, self.spec.timeout)
            yield recording, step, partial(self._script, toolchain, folder, self.spec.timeout, "command")

    def _runs(self, toolchain: Toolchain, times: int) -> list[Run]:
        if not (self.gpus and self.gpus.cards):
            return [self._run(toolchain) for _ in range(times)]
        with self.host.scratch() as folder:
            (folder / "work").mkdir()
            canary = self._prepare_canary(self.gpus, toolchain, folder)
            return [self._run(toolchain, canary) for _ in range(times)]

    def _smoke_test(self, toolchain: Toolchain) -> Step | None:
        """None if the job compiles no source of its own."""
        reproducer = self.spec.reproducer
        compiles = is_project(self.spec, self.files) or any(map(drivers_in, reproducer.commands(self.files)))
        if not compiles or reproducer.calls_lit:
            return None
        with self.host.scratch() as folder:
            self._lay_out(folder)
            if not smoke.make_trivial(folder / "work"):
                return None
            self.context.say("Trying the same with trivial sources")
            sandbox = self._sandbox(folder, toolchain)
            write_scripts(folder / "shims", dict.fromkeys(smoke.DRIVERS, smoke.DRIVER_SHIM))
            sandbox.env["CULPRIT_VIA"] = sandbox.mount(folder / "shims", "shims")
            argv = ["bash", "-c", smoke.SCRIPT, "smoke", self.spec.command]
            return self._step("smoke", argv, sandbox, folder, self.spec.timeout)[0]

    def _run(self, toolchain: Toolchain, canary: Callable[[Card], Step | None] | None = None) -> Run:
        gpus = self.gpus if self.gpus and self.gpus.cards else None

        def run_script(folder: Path, name: str, script: str) -> list[Step]:
            step = partial(self._script, toolchain, folder, self.spec.timeout, name, script)
            if self.lacking_gpu and name == "run":
                return [Step(name=name, exit_code=0, lacked_gpu=self.lacking_gpu)]
            if gpus and canary and name == "run":
                return self._on_gpu(gpus, step, canary)
            if gpus and name == "reference":
                with gpus.pool.hold(gpus.cards, self.context) as card:
                    return [step(card)]
            return [step()]

        @contextmanager
        def new_folder() -> Iterator[RunScript]:
            with self.host.scratch() as folder:
                self._lay_out(folder)
                yield partial(run_script, folder)

        steps = run_steps(self.spec.reproducer.scripts, new_folder)
        return Run(steps=steps, shadowed=toolchain.shadowed, has_assertions=toolchain.has_assertions)

    def _on_gpu(
        self, gpus: GpuSetup, program: Callable[[Card], Step], canary: Callable[[Card], Step | None]
    ) -> list[Step]:
        with gpus.pool.hold(gpus.cards, self.context) as card:
            if (proof := canary(card)) is None:
                gpus.pool.require_well(card, self.context)
            steps = [proof] if proof and not proof.succeeded else [program(card), *filter(None, [proof])]
            if not steps[0].succeeded:  # the revision gets the blame only if the GPU is well
                gpus.pool.require_well(card, self.context)
            return steps

    def _prepare_canary(self, gpus: GpuSetup, toolchain: Toolchain, folder: Path) -> Callable[[Card], Step | None]:
        """Compile the toolchain's test kernel, before any GPU is held. The result starts it."""
        if gpus.canary is None:
            return lambda _card: None
        step = partial(self._script, toolchain, folder, _CANARY_SECONDS, "canary")
        compiled = step(gpus.canary.compile)
        return partial(step, gpus.canary.launch) if compiled.succeeded else lambda _card: compiled

    def _script(
        self, toolchain: Toolchain, folder: Path, seconds: float, name: str, script: str, card: Card | None = None
    ) -> Step:
        self.context.say(f"$ {script}")
        self.context.last_line = f"the step '{name}'"  # a script's last line tells nothing
        sandbox = self._sandbox(folder, toolchain, instrumented=name in ("command", "run"))
        if card:
            card.attach(sandbox)
        elif self.gpus and self.gpus.has_device_code:
            note_libraries(sandbox, folder, self.host)
        step, recording = self._step(name, ["bash", "-c", script], sandbox, folder, seconds)
        complaint = "" if step.succeeded else step.output
        return replace(
            step,
            missing=recording.missing(toolchain, complaint),
            calls=() if name == "canary" else recording.shapes(toolchain),
            lacked_gpu=self.gpus.wanted_by(recording.loaded) if self.gpus else None,
            hidden=None if step.succeeded else recording.hidden_path(sandbox, script, complaint),
        )

    def _lay_out(self, folder: Path) -> None:
        is_plain_lit = self.spec.reproducer.calls_lit and not self.spec.lit
        lay_out(
            with_lit_config(self.files) if is_plain_lit else self.files, folder, self.host, self.limits, self.context
        )

    @cached_property
    def _compilers(self) -> dict[str, str]:
        return default_compilers(self.spec, self.files)

    def _sandbox(self, folder: Path, toolchain: Toolchain, *, instrumented: bool = False) -> Sandbox:
        sandbox, host = self.host.sandbox(folder)
        toolchain.attach(sandbox, folder, records=True)
        if toolchain.is_llvm:
            sandbox.env |= self._compilers
        sandbox.env["LLVM_SYMBOLIZER_PATH"] = f"{host}/bin/llvm-symbolizer"
        if self.gpus:
            self.gpus.attach(sandbox, folder, host, self.context)
        surroundings.attach(sandbox, folder, self.host, host)
        if self.instrument and instrumented:
            self.instrument(sandbox, host)
        return sandbox

    def _step(
        self, name: str, argv: Sequence[str], sandbox: Sandbox, folder: Path, seconds: float
    ) -> tuple[Step, Recording]:
        chunks: list[str] = []

        def receive(text: str) -> None:
            chunks.append(text)
            self.context.log(text)

        work, kills = sandbox.mount(folder / "work", "work", writable=True), oom_kills()
        ended = sandbox.run(argv, work, receive, self.context, Bounds(seconds, self.limits, folder))
        if ended.code and not ended.exceeded and oom_kills() > kills:
            raise MachineError("The machine ran out of memory during the run; give it more, or less other work.")
        if ended.exceeded != "disk":
            require_room(folder)
        self.context.say(f"[over the limit on {ended.exceeded}]" if ended.exceeded else f"[exit code {ended.code}]")
        step = Step(
            name=name,
            exit_code=ended.code,
            output=condense("".join(chunks), self.spec.patterns),
            seconds=ended.seconds,
            timed_out=ended.exceeded == "time",
            limit=None if ended.exceeded == "time" else ended.exceeded,
        )
        return step, Recording.take(folder, work)


def _may_be_a_gap(run: Run) -> bool:
    failure = read_failure(run.steps[0])
    return failure is not None and failure.kind not in ("missing", "limit", "timeout")
