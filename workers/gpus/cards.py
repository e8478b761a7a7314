"""Finds the node's GPUs, and lets a sandbox see one of them."""

import logging
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import pynvml

from app.model.gpu.equipment import Gpu
from workers import allotment
from workers.run.sandbox import Sandbox

MIG_MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
_AMD_CHOOSERS = ("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES")
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Card:
    """A whole GPU, or a MIG instance of one."""

    gpu: Gpu
    devices: tuple[str, ...]
    """The last is this card's alone."""
    folder: Path
    """NVIDIA's libraries, which may lie outside /usr; for AMD, /sys."""

    def attach(self, sandbox: Sandbox) -> None:
        for device in self.devices:
            sandbox.add_device(Path(device))
        sandbox.mount(self.folder)
        # Left to itself, OpenMP falls back to the host and exits 0.
        sandbox.env["OMP_TARGET_OFFLOAD"] = "MANDATORY"
        if self.gpu.vendor == "nvidia":
            sandbox.extend("LD_LIBRARY_PATH", str(self.folder))
            sandbox.env |= {"CUDA_VISIBLE_DEVICES": self.gpu.id, "CUDA_CACHE_DISABLE": "1"}


def find_cards() -> list[Card]:
    """Only those that this process was given."""
    nvidia, amd = nvidia_cards(), chosen_of_amd(amd_cards(Path("/sys")))
    return _if_given(nvidia, "CUDA_VISIBLE_DEVICES") + _if_given(amd, *_AMD_CHOOSERS)


def _if_given(cards: list[Card], *variables: str) -> list[Card]:
    """A scheduler names a job's cards. For a job that asked for none it sets nothing, and need not hide the others'."""
    if cards and allotment.shares_its_node() and not any(name in os.environ for name in variables):
        logger.warning("This batch job uses no GPU, since %s names none; ask the scheduler for one.", variables[0])
        return []
    return cards


def chosen_of_amd(cards: list[Card]) -> list[Card]:
    """HIP's variable counts among the cards that ROCr's leaves, in the order in which that names them."""
    for variable in _AMD_CHOOSERS:
        if (names := _names_in(variable)) is not None:
            named = (card for name in names for index, card in enumerate(cards) if _is_named(name, index, card.gpu.id))
            cards = list(dict.fromkeys(named))
    return cards


def nvidia_cards() -> list[Card]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    try:
        library = next(Path(part.path) for part in psutil.Process().memory_maps() if "libnvidia-ml" in part.path)
        cards: list[Card] = []
        withheld = 0  # CUDA, and so Slurm, numbers only the cards that a cgroup allows
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                cards += _cards_on(pynvml.nvmlDeviceGetHandleByIndex(index), index - withheld, library.parent)
            except pynvml.NVMLError_NoPermission:
                withheld += 1
            except (pynvml.NVMLError, OSError) as error:  # fallen off the bus
                logger.warning("NVIDIA's GPU %d is left out: %s", index, error)
        return cards
    finally:
        pynvml.nvmlShutdown()


def _cards_on(whole: Any, index: int, libraries: Path) -> Iterator[Card]:
    names = _names_in("CUDA_VISIBLE_DEVICES")
    minor = pynvml.nvmlDeviceGetMinorNumber(whole)
    for part, access in _mig_instances(whole, minor) if _is_split(whole) else [(whole, [])]:
        gpu = Gpu(
            id=pynvml.nvmlDeviceGetUUID(part),
            model=pynvml.nvmlDeviceGetName(part),
            architecture="sm_{}{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(whole)),
            driver=pynvml.nvmlSystemGetDriverVersion(),
        )
        if names is None or any(_is_named(name, index, gpu.id, pynvml.nvmlDeviceGetUUID(whole)) for name in names):
            yield Card(gpu, ("/dev/nvidiactl", "/dev/nvidia-uvm", f"/dev/nvidia{minor}", *access), libraries)


def _is_split(whole: Any) -> bool:
    with suppress(pynvml.NVMLError_NotSupported, pynvml.NVMLError_FunctionNotFound):
        return bool(pynvml.nvmlDeviceGetMigMode(whole)[0])
    return False


def _mig_instances(whole: Any, minor: int) -> Iterator[tuple[Any, list[str]]]:
    """Each with the device files that grant its GPU instance and its compute instance."""
    minors = dict(line.split() for line in MIG_MINORS.read_text().splitlines())
    for slot in range(pynvml.nvmlDeviceGetMaxMigDeviceCount(whole)):
        with suppress(pynvml.NVMLError_NotFound, pynvml.NVMLError_NoPermission):
            part = pynvml.nvmlDeviceGetMigDeviceHandleByIndex(whole, slot)
            outer = f"gpu{minor}/gi{pynvml.nvmlDeviceGetGpuInstanceId(part)}"
            inner = f"{outer}/ci{pynvml.nvmlDeviceGetComputeInstanceId(part)}"
            yield part, [f"/dev/nvidia-caps/nvidia-cap{minors[f'{name}/access']}" for name in (outer, inner)]


def amd_cards(sysfs: Path) -> list[Card]:
    cards = []
    module = sysfs / "module/amdgpu/version"  # absent where the driver came with the kernel
    for node in sorted(sysfs.glob("class/kfd/kfd/topology/nodes/*"), key=lambda node: int(node.name)):
        try:
            facts = {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", (node / "properties").read_text())}
        except PermissionError:  # another container's card
            continue
        if version := facts.get("gfx_target_version"):  # 0 for a CPU
            architecture = f"gfx{version // 10_000}{version // 100 % 100:x}{version % 100:x}"
            gpu = Gpu(
                id=f"GPU-{facts.get('unique_id') or facts['location_id']:016x}",
                model=f"AMD {architecture} ({facts['device_id']:04x})",
                architecture=architecture,
                driver=module.read_text().strip() if module.exists() else platform.release(),
            )
            cards.append(Card(gpu, ("/dev/kfd", f"/dev/dri/renderD{facts['drm_render_minor']}"), sysfs))
    return cards


def _names_in(variable: str) -> list[str] | None:
    """The drivers' listings ignore the variables by which an operator or a scheduler hides cards."""
    return os.environ[variable].replace(",", " ").split() if variable in os.environ else None


def _is_named(name: str, index: int, *ids: str) -> bool:
    return name == str(index) or any(each.lower().startswith(name.lower()) for each in ids)
