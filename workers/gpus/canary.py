"""The scripts that compile and start a small kernel."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from app.model.builds.needs import Needs
from app.model.builds.tools import drivers_in
from app.model.gpu.equipment import Gpu
from app.model.gpu.offload import TRIPLES, Compile
from workers.run.sandbox import Sandbox

KERNELS = Path(__file__).with_name("kernels")
_OLD_PTX = "sm_52"  # every LLVM knows it, and the driver compiles it for any newer card


class Canary(NamedTuple):
    compile: str
    launch: str


def attach_kernels(sandbox: Sandbox, host_tools: str) -> None:
    sandbox.env |= {"KERNELS": sandbox.mount(KERNELS, "kernels"), "HOST_TOOLS": f"{host_tools}/bin"}


def launch(gpu: Gpu, module: str) -> str:
    return f'"$HOST_TOOLS/python3" -I "$KERNELS/launch.py" {gpu.vendor} {module}'


def plain_canary(gpu: Gpu, compiler: str) -> Canary:
    """From IR, with llc or clang, and started through the driver alone."""
    triple, nvidia = TRIPLES[gpu.vendor], gpu.vendor == "nvidia"
    cpu = _OLD_PTX if nvidia else gpu.architecture
    if compiler == "llc":
        flags = f"-mtriple={triple} -mcpu={cpu} -filetype={'asm' if nvidia else 'obj'}"
    else:
        flags = f"--target={triple} -w -nogpulib " + (f"-march={cpu} -S" if nvidia else f"-mcpu={cpu} -c")
    steps = [
        f'sed s/KERNEL/{"ptx" if nvidia else "amdgpu"}_kernel/ "$KERNELS/plain.ll" > kernel.ll',
        f"{compiler} {flags} kernel.ll -o kernel.out",
        "mv kernel.out module" if nvidia else '"$HOST_TOOLS/ld.lld" -shared kernel.out -o module',
    ]
    return Canary(" && ".join(steps), launch(gpu, "module"))


def openmp_flags(gpu: Gpu) -> list[str]:
    """In the form that every release takes."""
    triple = TRIPLES[gpu.vendor]
    return ["-fopenmp", f"-fopenmp-targets={triple}", f"-Xopenmp-target={triple}", f"-march={gpu.architecture}"]


def toolchain_canary(gpu: Gpu, needs: Needs, calls: Sequence[Compile]) -> Canary | None:
    """None if the toolchain has no compiler for GPUs that Culprit knows how to call."""
    if "openmp" not in needs.offload:
        tools = [tool for tool in ("clang", "clang++", "llc") if tool in needs.tools]
        has_backend = {"nvidia": "NVPTX", "amd": "AMDGPU"}[gpu.vendor] in needs.backends
        return plain_canary(gpu, tools[0]) if tools and has_backend else None
    # With the job's own flags: if those send its code nowhere, this kernel must not reach the GPU either.
    call = next((call for call in calls if call.language == "openmp" and call.architectures), None)
    compiler, source = (
        ("flang", "openmp.f90") if call and "flang" in drivers_in(call.command) else ("clang", "openmp.c")
    )
    flags = shlex.join(call.offload_flags if call else openmp_flags(gpu))
    return Canary(f'{compiler} -O1 {flags} "$KERNELS/{source}" -o canary', "./canary")
