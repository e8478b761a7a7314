"""Opens a job's toolchains on this node, and runs its reproducer on them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Self

from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.run import Run
from app.model.spec import JobSpec
from app.model.targets import Archived, Release, Sanitizers
from app.model.usage import Usage
from app.planner.tasks import OnToolchain, RunTarget
from app.queue.outcomes import Ran
from workers.building.commands import BUILD_MOUNT
from workers.context import QuietContext, TaskContext
from workers.gpus.pool import GpuPool
from workers.gpus.setup import GpuSetup
from workers.lit.tree import TreeTests, digest_of_tests
from workers.providers.catalogue import Catalogue
from workers.providers.own import with_sanitizers
from workers.run.executor import Executor
from workers.run.toolchain import Toolchain
from workers.store.unpacked import unpacked_build
from workers.workshop import Workshop


@dataclass(frozen=True)
class Runner:
    workshop: Workshop
    pool: GpuPool
    recipe: Recipe
    files: Mapping[str, bytes]
    guarded: Sequence[str] = ()
    """Programs of a project other than LLVM, which may not be taken from the system."""
    usage: Usage = field(default_factory=Usage)
    tree_tests: TreeTests | None = None

    @property
    def context(self) -> TaskContext:
        return self.workshop.context

    def quiet_for(self, seconds: float) -> Self:
        return replace(self, workshop=replace(self.workshop, context=QuietContext(self.context, seconds)))

    def run(self, spec: JobSpec, task: RunTarget) -> Ran:
        if isinstance(task.target, Sanitizers):
            return Ran([self.run_sanitized(spec, self.files, task.target.checks)], task.target.key, None)
        executor = self.executor(spec, task)
        with self.open(task) as toolchain:
            runs = executor.repeat(toolchain, task.times)
        assert executor.gpus
        tests = digest_of_tests(executor.files) if spec.lit else None
        identity = task.target.version if isinstance(task.target, Release) else task.digest or task.target.key
        return Ran(runs, identity, executor.gpus.cards[0].gpu.make if executor.gpus.cards else None, tests)

    def run_sanitized(self, spec: JobSpec, files: Mapping[str, bytes], checks: str, *flags: str) -> Run:
        program = spec.model_copy(update={"reference": None, "control": None})
        return self._executor(program, files).run(with_sanitizers(self.workshop.host, checks, *flags))

    def executor(self, spec: JobSpec, where: OnToolchain) -> Executor:
        needs, files = self.recipe.needs, self.files
        gpus = GpuSetup.for_job(self.pool, spec, files, needs, where.on, self.usage.commands)
        if self.tree_tests and spec.lit:
            spec, files = self.tree_tests.job_at(where.target, spec, needs)
        if isinstance(where.target, Release):
            gpus = gpus.for_release(where.target.version)
        return replace(self._executor(spec, files), gpus=gpus, lacking_gpu=where.lacking_gpu)

    def _executor(self, spec: JobSpec, files: Mapping[str, bytes]) -> Executor:
        return Executor(spec, files, self.workshop.host, self.workshop.service.config.limits, self.context)

    @contextmanager
    def open(self, where: OnToolchain, helpers: Sequence[str] = ()) -> Iterator[Toolchain]:
        """It also gets the `helpers`, if it has such tools."""
        needs, is_llvm = self.recipe.needs, self.recipe.name == "llvm"
        # GNU ld refuses a HIP runtime that needs a newer glibc than a release's own. AMD's clang uses lld too.
        with_lld = "lto" in needs.features or ("hip" in needs.offload and "ld.lld" in needs.tools)
        if not isinstance(where.target, Release | Archived):
            assert where.digest
            tools = None if needs.offload else {*needs.tools, *helpers}  # an offloading driver has helpers of its own
            with unpacked_build(where.digest, tools, self.workshop.store, self.context) as folder:
                yield Toolchain(folder, is_llvm, BUILD_MOUNT, self.guarded, links_with_lld=with_lld)
            return
        with ExitStack() as held:
            toolchain = None
            if helpers and is_llvm:
                with suppress(InputError, MachineError):
                    toolchain = held.enter_context(self._prebuilt(where, helpers))
            yield replace(toolchain or held.enter_context(self._prebuilt(where, ())), links_with_lld=with_lld)

    def _prebuilt(self, where: OnToolchain, helpers: Sequence[str]) -> AbstractContextManager[Toolchain]:
        assert isinstance(where.target, Release | Archived)
        needs = self.recipe.needs.model_copy(update={"tools": (*self.recipe.needs.tools, *helpers)})
        return self.catalogue(needs).open(where.target, with_assertions=where.with_assertions)

    def catalogue(self, needs: Needs) -> Catalogue:
        return self.workshop.catalogue(self.recipe.model_copy(update={"needs": needs}))
