"""GPUs and their toolkits."""

from typing import Literal

from app.model.revisions import version_key
from app.model.value import Value

Vendor = Literal["nvidia", "amd"]
ToolkitKind = Literal["CUDA", "ROCm"]
_LLVM_OF_ROCM = {(5, 2): 15, (5, 5): 16, (5, 7): 17, (6, 2): 18, (6, 4): 19, (7, 0): 20, (7, 2): 22, (7, 13): 23}


def vendor_of(gpu: str) -> Vendor:
    """Of an architecture, or of a vendor's own name."""
    return "nvidia" if gpu.startswith(("sm_", "nvidia")) else "amd"


def plain_architecture(architecture: str) -> str:
    """sm_90a names features of the sm_90 card; in gfx90a the letter is a digit."""
    return architecture.rstrip("af") if architecture.startswith("sm_") else architecture


class GpuMake(Value):
    model: str
    driver: str

    def __str__(self) -> str:
        return f"{self.model} with driver {self.driver}"


class Gpu(Value):
    id: str
    model: str
    architecture: str
    driver: str
    fault: str | None = None
    """Why it is out of service."""

    @property
    def vendor(self) -> Vendor:
        return vendor_of(self.architecture)

    @property
    def make(self) -> GpuMake:
        return GpuMake(model=self.model, driver=self.driver)


class Toolkit(Value):
    kind: ToolkitKind
    version: str
    architectures: tuple[str, ...] = ()
    """Those that its ptxas accepts, or that its device libraries cover."""
    downloaded: bool = False
    """Any node can install it."""

    @property
    def oldest_clang(self) -> int:
        """ROCm's device libraries are bitcode, which no older LLVM can read."""
        version = version_key(self.version) if self.kind == "ROCm" else ()
        return max((major for since, major in _LLVM_OF_ROCM.items() if since <= version), default=0)

    def __str__(self) -> str:
        return f"{self.kind} {self.version}"


class WithToolkits(Value):
    toolkit: Toolkit | None = None
    second_toolkit: Toolkit | None = None
    """The other vendor's, for a job that compiles for both."""

    @property
    def toolkits(self) -> list[Toolkit]:
        return [toolkit for toolkit in (self.toolkit, self.second_toolkit) if toolkit]


class Placement(WithToolkits):
    """What stays the same for all of a job's runs, so that only the commit varies."""

    architectures: tuple[str, ...] = ()
    """Those that the program is compiled for, where the job's `gpu` leaves that open."""
    gpu: str | None = None
    """The model and driver of the runs that count."""


class Equipment(Value):
    gpus: tuple[Gpu, ...] = ()
    toolkits: tuple[Toolkit, ...] = ()
