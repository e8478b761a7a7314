"""The part of a node's equipment that one job uses."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from app.model.builds.needs import Needs
from app.model.gpu.equipment import Toolkit
from app.model.gpu.offload import compiles
from app.model.nodes import Requirements
from app.model.revisions import version_key
from app.model.shell import Command
from app.model.spec import JobSpec
from workers.context import TaskContext
from workers.gpus.amd_runtime import AmdRuntime
from workers.gpus.canary import Canary, attach_kernels, toolchain_canary
from workers.gpus.cards import Card
from workers.gpus.pool import GpuPool
from workers.gpus.toolkits import DOWNLOADS
from workers.run.sandbox import Sandbox

_HEADERS = Path(__file__).with_name("include")


@dataclass(frozen=True)
class GpuSetup:
    pool: GpuPool
    toolkits: Sequence[Toolkit]
    cards: Sequence[Card]
    """Any one of them will do. Empty if the job needs no GPU."""
    canary: Canary | None
    offloads: bool
    has_device_code: bool = False
    architectures: Sequence[str] = ()
    """That it offloads to."""
    amd_runtime: AmdRuntime | None = None
    """Only with a card: a job that merely links must get the same library on every node."""

    @classmethod
    def for_job(
        cls,
        pool: GpuPool,
        spec: JobSpec,
        files: Mapping[str, bytes],
        needs: Needs,
        on: Requirements,
        seen: Sequence[Command] = (),
    ) -> Self:
        """`seen` holds the calls that runs have shown."""
        cards = pool.suitable(on) if on.gpus else []
        calls = compiles([*seen, *spec.reproducer.commands(files)])
        canary = toolchain_canary(cards[0].gpu, needs, calls) if cards and spec.canary else None
        return cls(
            pool,
            on.toolkits,
            cards,
            canary,
            bool(needs.offload),
            bool({"NVPTX", "AMDGPU"} & {*needs.backends}),
            needs.architectures,
            pool.toolkits.amd_runtime if cards and cards[0].gpu.vendor == "amd" else None,
        )

    def wanted_by(self, runtimes: Set[str]) -> str | None:
        """The GPU that a program was after, by the runtimes that it looked for. OpenMP may offload to the host."""
        if runtimes and self.architectures:
            return " or ".join(self.architectures)
        return min(runtimes - {"openmp"}, default=None)

    def for_release(self, version: str) -> Self:
        """A search keeps its toolkits. A release that is too old to read one gets one that it can read."""
        major = version_key(version)[0]

        def readable(own: Toolkit) -> Toolkit:
            return next((t for t in (own, *DOWNLOADS) if t.kind == own.kind and t.oldest_clang <= major), own)

        return replace(self, toolkits=[*map(readable, self.toolkits)])

    def attach(self, sandbox: Sandbox, scratch: Path, host_tools: str, context: TaskContext) -> None:
        """All but a GPU."""
        if self.offloads:
            sandbox.extend("CPATH", sandbox.mount(_HEADERS, "include"))
        hip = self.amd_runtime.attach(sandbox, scratch) if self.amd_runtime else None
        for toolkit in self.toolkits:
            self.pool.toolkits.attach(toolkit, sandbox, scratch, context, hip)
        if self.canary:
            attach_kernels(sandbox, host_tools)
