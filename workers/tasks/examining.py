"""The handlers that run a job many times on a toolchain that fails: for its pass, or for a smaller input."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from app.criteria.failure import Failure
from app.criteria.reading import read_failure
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.revisions import version_key
from app.model.spec import JobSpec
from app.model.targets import Release
from app.planner.tasks import FindPass, MakeOneFile, OnToolchain, ReduceInput
from app.queue.outcomes import Explained, Isolated, Reduced
from app.report.one_file import no_one_file, one_file_of
from workers.context import TimeIsUpError
from workers.one_file.variants import Variant, Variants
from workers.passes.explaining import explain
from workers.providers.own import own_toolchain
from workers.reduction.judge import Judge, Side
from workers.reduction.reducers import Reducers
from workers.reduction.reducing import Reducing
from workers.run.runner import Runner
from workers.run.toolchain import Toolchain

HELPERS = ("opt", "llc", "llvm-reduce")
_SLOWER_CANDIDATE = 10
_LEAST_SECONDS_FOR_A_CANDIDATE = 10


def find_pass(task: FindPass, spec: JobSpec, runner: Runner) -> Explained:
    with runner.open(task, helpers=["opt"]) as toolchain:
        quiet = runner.quiet_for(task.seconds)
        return explain(task, quiet.executor(_without_canary(spec), task), toolchain, runner.context)


def reduce_input(task: ReduceInput, spec: JobSpec, runner: Runner, keep: Callable[[Reduced], object]) -> Reduced:
    places = [task, task.good] if task.good else [task]
    # A reducer makes endless loops too.
    seconds = min(max(task.run_seconds * _SLOWER_CANDIDATE, _LEAST_SECONDS_FOR_A_CANDIDATE), spec.timeout)
    hurried = _without_canary(spec).model_copy(update={"timeout": seconds})
    with ExitStack() as opened:
        toolchains = [opened.enter_context(runner.open(each, HELPERS)) for each in places]
        quiet = runner.quiet_for(task.seconds)
        sides = [Side(quiet.executor(hurried, at), each) for at, each in zip(places, toolchains, strict=True)]
        judge = Judge(spec, task.criterion, task.failure, sides[0], sides[1] if task.good else None, quiet)
        reducers = Reducers(lambda: _with_reducers(places, toolchains, runner), runner.workshop.cache, runner.context)
        return Reducing(task, judge, reducers, keep, runner.context).perform()


def _without_canary(spec: JobSpec) -> JobSpec:
    """The job's evidence has already shown that the toolchain works."""
    return spec.model_copy(update={"canary": False})


def _with_reducers(places: Sequence[OnToolchain], toolchains: list[Toolchain], runner: Runner) -> Iterator[Toolchain]:
    """A reducer prints IR in its own version's syntax, which newer tools read and older ones may not."""
    versions = [each.target.version for each in places if isinstance(each.target, Release)]
    is_bad_newer = len(versions) == 2 and max(versions, key=version_key) == versions[0]
    yield from toolchains[::-1] if is_bad_newer else toolchains
    yield own_toolchain(runner.workshop.host)
    catalogue = runner.catalogue(Needs(tools=("llvm-reduce",), backends=(), assertions=False, optimize=True))
    with suppress(InputError, MachineError):
        yield from (catalogue.installed(offer[0], catalogue.providers) for offer in catalogue.usual_offers()[-1:])


def make_one_file(task: MakeOneFile, spec: JobSpec, runner: Runner) -> Isolated:
    """The first variant that fails in the same way, and passes on the good release."""
    quiet = runner.quiet_for(task.seconds)
    with ExitStack() as opened, suppress(TimeIsUpError):
        bad = opened.enter_context(runner.open(task))
        good = opened.enter_context(runner.open(task.good)) if task.good else None
        recording, step, run_there = opened.enter_context(quiet.executor(spec, task).after_command(bad))
        for variant in Variants(recording, run_there, step.output):
            runner.context.say(f"Trying {variant.command}")
            failure = _failure_of(variant, spec, quiet, task, bad)
            is_same = failure and task.failure and failure.matches(task.failure)
            if is_same and not (task.good and good and _failure_of(variant, spec, quiet, task.good, good)):
                passing = task.good.target if task.good else None
                found = one_file_of(variant.source, variant.name, variant.command, task.target, passing)
                return Isolated(found, {variant.name: variant.content})
    return Isolated(no_one_file(), {})


def _failure_of(
    variant: Variant, spec: JobSpec, runner: Runner, where: OnToolchain, toolchain: Toolchain
) -> Failure | None:
    runner = replace(runner, files={variant.name: variant.content})
    without_gpu = where.model_copy(update={"on": where.on.model_copy(update={"gpus": ()})})
    return read_failure(runner.executor(spec.on_one_file(variant.command), without_gpu).run(toolchain).outcome)
