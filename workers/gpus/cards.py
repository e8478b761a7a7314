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
from workers.run.sandbox import Sandbox

MIG_MINORS = Path("/proc/driver/nvidia-caps/mig-minors")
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
    amd = enumerate(amd_cards(Path("/sys")))
    return nvidia_cards() + [card for index, card in amd if _is_chosen("ROCR_VISIBLE_DEVICES", index, card.gpu.id)]


def nvidia_cards() -> list[Card]:
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return []
    try:
        library = next(Path(part.path) for part in psutil.Process().memory_maps() if "libnvidia-ml" in part.path)
        cards: list[Card] = []
        for index in range(pynvml.nvmlDeviceGetCount()):
            try:
                cards += _cards_on(index, library.parent)
            except (pynvml.NVMLError, OSError) as error:  # fallen off the bus, or another container's
                logger.warning("NVIDIA's GPU %d is left out: %s", index, error)
        return cards
    finally:
        pynvml.nvmlShutdown()


def _cards_on(index: int, libraries: Path) -> Iterator[Card]:
    whole = pynvml.nvmlDeviceGetHandleByIndex(index)
    minor = pynvml.nvmlDeviceGetMinorNumber(whole)
    for part, access in _mig_instances(whole, minor) if _is_split(whole) else [(whole, [])]:
        gpu = Gpu(
            id=pynvml.nvmlDeviceGetUUID(part),
            model=pynvml.nvmlDeviceGetName(part),
            architecture="sm_{}{}".format(*pynvml.nvmlDeviceGetCudaComputeCapability(whole)),
            driver=pynvml.nvmlSystemGetDriverVersion(),
        )
        if _is_chosen("CUDA_VISIBLE_DEVICES", index, gpu.id, pynvml.nvmlDeviceGetUUID(whole)):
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


def _is_chosen(variable: str, index: int, *ids: str) -> bool:
    """The drivers' listings ignore the variables by which an operator hides cards."""
    if variable not in os.environ:
        return True
    names = tuple(os.environ[variable].replace(",", " ").split())
    return str(index) in names or any(each.startswith(names) for each in ids)
