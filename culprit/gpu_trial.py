"""Runs a small OpenMP program on each card, by the path that a job's run takes."""

import re
from dataclasses import dataclass, replace

from app.criteria.reading import read_failure
from app.errors import MachineError
from app.jobs.service import Service
from app.model.gpu.equipment import Gpu
from app.model.nodes import Requirements
from app.model.revisions import version_key
from app.model.run import Run, Step
from app.model.setup import Setup
from app.model.spec import JobSpec
from app.model.targets import Release
from app.model.wording import shorten
from app.planner.tasks import OnToolchain
from culprit.terminal import say
from workers.context import TaskContext
from workers.gpus.canary import KERNELS, openmp_flags
from workers.gpus.pool import GpuPool
from workers.packages.host import Host
from workers.providers.debian import OWN_BUILD_OF_DEVICE_RUNTIME
from workers.run.runner import Runner
from workers.store.stores import Stores
from workers.tasks.preparation import NoSuchReleaseError, Preparation
from workers.workshop import Workshop

_SOURCE = "sum.c"
_PATIENCE_SECONDS = 3600  # for the downloads, and for a card that a worker holds
_COMPLAINT = re.compile(r"(?im)^(?!.*(?:Consult http|Source location|Run with)).*\berror\b.*")
_NO_KERNEL = {
    "nvidia": "Check that `nvidia-smi` works for this user, and look at the driver's log with `dmesg`.",
    "amd": "Check that `rocminfo` lists the card for this user, who must be in the groups of /dev/kfd and "
    "/dev/dri/renderD*. If ROCm is not in /opt, load its module or set ROCM_PATH.",
}
_NO_OPENMP = {
    "nvidia": "The driver runs kernels, but may be older than the toolkit: compare with what `nvidia-smi` says.",
    "amd": "The card runs ROCm's own kernels, but ROCm may be too old for this LLVM: set ROCM_PATH to a newer one.",
}


@dataclass(frozen=True)
class GpuTrial:
    service: Service
    host: Host
    pool: GpuPool

    def on(self, gpu: Gpu) -> str:
        """What worked. An error says what did not, and what to do."""
        card = f"{gpu.model} ({gpu.architecture}, driver {gpu.driver})"
        if gpu.fault:
            raise MachineError(f"{card} failed its test kernel ({gpu.fault}). {_NO_KERNEL[gpu.vendor]}")
        context = TaskContext(say)
        context.allow(_PATIENCE_SECONDS)
        try:
            preparation = self._preparation(gpu, context)
            setup = preparation.for_releases()
        except NoSuchReleaseError:
            return f"{card} ran a test kernel; no prebuilt release is configured to try OpenMP with"
        for version in _releases_to_try(setup):
            run, used = self._run(preparation, setup, version, gpu)
            if run.steps[0].succeeded:  # otherwise the release may be older than the card
                break
        failed = next((step for step in run.steps if not step.succeeded), None)
        if failed is None:
            return f"{card} ran an OpenMP program from {used}"
        (log := self.host.home / f"doctor-{gpu.id}.log").write_text(context.take_log())
        raise MachineError(f"{card}: {_advice(failed, used, gpu)} The whole output is in {log}.")

    def _preparation(self, gpu: Gpu, context: TaskContext) -> Preparation:
        workshop = Workshop(Stores(self.service, self.host), context, "llvm", with_archives=False)
        command = f"clang -O2 {' '.join(openmp_flags(gpu))} {_SOURCE}"
        spec = JobSpec(command=command, run="./a.out", gpu=(gpu.architecture,), stop_after="releases")
        return Preparation(workshop, spec, {_SOURCE: (KERNELS / _SOURCE).read_bytes()}, [self.pool.equipment])

    def _run(self, job: Preparation, setup: Setup, version: str, gpu: Gpu) -> tuple[Run, str]:
        """Also names the release and the toolkit."""
        runner = Runner(job.workshop, self.pool, setup.recipe, job.files)
        where = OnToolchain(
            target=Release(version),
            configuration=setup.recipe.key,
            on=Requirements.of(job.spec, setup.placement).model_copy(
                update={"gpu_model": gpu.model, "gpu_driver": gpu.driver}
            ),
            with_assertions=version in setup.with_assertions,
        )
        executor = runner.executor(job.spec, where)
        assert executor.gpus
        gpus = replace(executor.gpus, cards=[card for card in executor.gpus.cards if card.gpu.id == gpu.id])
        with runner.open(where) as toolchain:
            run = replace(executor, gpus=gpus).run(toolchain)
        toolkits = (f"a downloaded {each}" if each.downloaded else f"this node's {each}" for each in gpus.toolkits)
        return run, " and ".join([f"LLVM {version}", *toolkits])


def _releases_to_try(setup: Setup) -> list[str]:
    """The newest that comes with its device runtime, which takes minutes to build, and then the newest of all."""
    versions = sorted((offer[0] for offer in setup.offers), key=version_key)
    whole = [version for version in versions if version_key(version)[0] < OWN_BUILD_OF_DEVICE_RUNTIME]
    return [*dict.fromkeys([*whole[-1:], versions[-1]])]


def _advice(failed: Step, used: str, gpu: Gpu) -> str:
    # A crash only says that the runtime gave up. Its first complaint says why.
    complaint = _COMPLAINT.search(failed.output)
    cause = shorten(complaint[0].strip(), 200) if complaint else read_failure(failed)
    if failed.name == "command":
        return (
            f"{used} did not compile an OpenMP program for it ({cause}). "
            "That takes the system's C headers (install g++), and a toolkit that knows the card."
        )
    if failed.name == "canary":
        return f"no OpenMP kernel from {used} ran on it ({cause}). {_NO_OPENMP[gpu.vendor]}"
    return f"a small kernel from {used} ran on it, but a sum failed ({cause}). Suspect that release, or the card."
