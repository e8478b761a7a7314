"""The handlers that run a job many times on a toolchain that fails: for its pass, and for a smaller input."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from app.criteria.failures import read_failure
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.revisions import version_key
from app.model.targets import Release
from app.planner.example import Example
from app.planner.pass_search import NoPass
from app.planner.reduction import Objection
from app.planner.tasks import FindPass, OnToolchain, ReduceInput
from app.queue.outcomes import Explained, Reduced
from app.report.passes import explanation_of
from app.report.reduction import declined
from workers.context import QuietContext
from workers.passes.explaining import explain
from workers.reduction.judge import Judge, Side
from workers.reduction.reducers import Reducers
from workers.reduction.reducing import Reducing
from workers.run.executor import Reproducer
from workers.run.runner import Runner
from workers.run.toolchain import Toolchain

_FEWEST_RUNS_FOR_A_PASS = 3
_SLOWER_CANDIDATE = 10
_LEAST_SECONDS_FOR_A_CANDIDATE = 10


@dataclass(frozen=True)
class Stages:
    example: Example
    runner: Runner

    def find_pass(self, task: FindPass) -> Explained:
        example = self.example
        if example.criterion.spec.metric or example.is_flaky:
            return Explained(explanation_of(NoPass("flaky" if example.is_flaky else "metric"), task.target), {})
        if example.run.outcome.seconds * _FEWEST_RUNS_FOR_A_PASS > task.seconds:
            return Explained(explanation_of(NoPass("time"), task.target), {})
        with self.runner.open(task, helpers=["opt"]) as toolchain:
            reproducer = self._reproducer(task, QuietContext(self.runner.context, task.seconds))
            return explain(example, reproducer, toolchain, self.runner.context)

    def reduce(self, task: ReduceInput, keep: Callable[[Reduced], object]) -> Reduced:
        example, runner = self.example, self.runner
        if example.criterion.spec.metric or example.is_flaky:
            return Reduced(declined(Objection("flaky" if example.is_flaky else "metric"), task), {})
        with ExitStack() as opened:
            places = [task, *filter(None, [task.good])]
            toolchains = [opened.enter_context(runner.open(each, ["opt", "llc", "llvm-reduce"])) for each in places]
            quiet, run = QuietContext(runner.context, task.seconds), example.run
            # A reducer makes endless loops too.
            seconds = max(run.seconds * _SLOWER_CANDIDATE, _LEAST_SECONDS_FOR_A_CANDIDATE)
            sides = [
                Side(self._reproducer(at, quiet, seconds), each) for at, each in zip(places, toolchains, strict=True)
            ]
            judge = Judge(example.criterion, read_failure(run.outcome), sides[0], sides[1] if task.good else None)
            reducers = Reducers(lambda: self._with_reducers(places, toolchains), runner.cache, runner.context)
            return Reducing(task, judge, reducers, keep, runner.context).perform()

    def _reproducer(self, where: OnToolchain, context: QuietContext, seconds: float = float("inf")) -> Reproducer:
        """The job's evidence has already shown that the toolchain works."""
        spec = self.example.criterion.spec
        spec = spec.model_copy(update={"canary": False, "timeout": min(spec.timeout, seconds)})
        return replace(self.runner.reproducer(spec, where), context=context)

    def _with_reducers(self, places: list[OnToolchain], toolchains: list[Toolchain]) -> Iterator[Toolchain]:
        """A reducer prints IR in its own version's syntax, which newer tools read and older ones may not."""
        versions = [each.target.version for each in places if isinstance(each.target, Release)]
        yield from (
            toolchains[::-1] if len(versions) == 2 and max(versions, key=version_key) == versions[0] else toolchains
        )
        yield Toolchain(self.runner.host.prefix, is_llvm=True, mount_at="host", library_folders=())
        catalogue = self.runner.catalogue(Needs(tools=("llvm-reduce",), backends=(), assertions=False, optimize=True))
        with suppress(InputError, MachineError):
            yield from map(catalogue.toolchain, catalogue.versions()[-1:])
