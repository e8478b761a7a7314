"""The handlers that run a job many times on a toolchain that fails: for its pass, and for a smaller input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.model.targets import Release
from app.planner.tasks import FindPass, OnToolchain, ReduceInput
from app.queue.outcomes import Explained, Reduced
from workers.context import QuietContext
from workers.passes.explaining import explain
from workers.providers.own import own_toolchain
from workers.reduction.judge import Judge, Side
from workers.reduction.reducers import Reducers
from workers.reduction.reducing import Reducing
from workers.run.runner import Runner
from workers.run.toolchain import Toolchain

_SLOWER_CANDIDATE = 10
_LEAST_SECONDS_FOR_A_CANDIDATE = 10


def find_pass(task: FindPass, spec: JobSpec, runner: Runner) -> Explained:
    with runner.open(task, helpers=["opt"]) as toolchain:
        quiet = replace(runner, context=QuietContext(runner.context, task.seconds))
        return explain(task, quiet.executor(_without_canary(spec), task), toolchain, runner.context)


def reduce_input(task: ReduceInput, spec: JobSpec, runner: Runner, keep: Callable[[Reduced], object]) -> Reduced:
    places = [task, task.good] if task.good else [task]
    # A reducer makes endless loops too.
    seconds = min(max(task.run_seconds * _SLOWER_CANDIDATE, _LEAST_SECONDS_FOR_A_CANDIDATE), spec.timeout)
    hurried = _without_canary(spec).model_copy(update={"timeout": seconds})
    with ExitStack() as opened:
        toolchains = [opened.enter_context(runner.open(each, ["opt", "llc", "llvm-reduce"])) for each in places]
        quiet = replace(runner, context=QuietContext(runner.context, task.seconds))
        sides = [Side(quiet.executor(hurried, at), each) for at, each in zip(places, toolchains, strict=True)]
        judge = Judge(spec, task.criterion, task.failure, sides[0], sides[1] if task.good else None, quiet)
        reducers = Reducers(lambda: _with_reducers(places, toolchains, runner), runner.cache, runner.context)
        return Reducing(task, judge, reducers, keep, runner.context).perform()


def _without_canary(spec: JobSpec) -> JobSpec:
    """The job's evidence has already shown that the toolchain works."""
    return spec.model_copy(update={"canary": False})


def _with_reducers(places: Sequence[OnToolchain], toolchains: list[Toolchain], runner: Runner) -> Iterator[Toolchain]:
    """A reducer prints IR in its own version's syntax, which newer tools read and older ones may not."""
    versions = [each.target.version for each in places if isinstance(each.target, Release)]
    is_bad_newer = len(versions) == 2 and max(versions, key=version_key) == versions[0]
    yield from toolchains[::-1] if is_bad_newer else toolchains
    yield own_toolchain(runner.host)
    catalogue = runner.catalogue(Needs(tools=("llvm-reduce",), backends=(), assertions=False, optimize=True))
    with suppress(InputError, MachineError):
        yield from (catalogue.toolchain(offer[0]) for offer in catalogue.usual_offers()[-1:])
