"""CUDA and ROCm: those on the node, and those that are downloaded on demand."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from app.errors import InputError
from app.model.gpu.equipment import Toolkit
from workers.blocking import run
from workers.context import TaskContext
from workers.gpus import rocm
from workers.packages import conda
from workers.run.sandbox import Sandbox

# The oldest that conda-forge packs this way, which suits old compilers, and the last that still knows old cards.
DOWNLOADS = [
    Toolkit(kind="CUDA", version=version, downloaded=True, architectures=tuple(f"sm_{n}" for n in numbers.split()))
    for version, numbers in (
        ("12.2", "50 52 53 60 61 62 70 72 75 80 86 87 89 90"),
        ("12.9", "50 52 53 60 61 62 70 72 75 80 86 87 89 90 100 101 103 120 121"),
    )
]
_AMD_GPUS = "803 900 902 904 906 908 909 90a 90c 1010 1011 1012 1013 1030 1031 1032 1033 1034 1035"
# The newest whose parts can be had, and one for the compilers that cannot read its bitcode.
DOWNLOADS += [
    Toolkit(kind="ROCm", version=version, downloaded=True, architectures=tuple(f"gfx{n}" for n in numbers.split()))
    for version, numbers in (
        ("6.4", f"{_AMD_GPUS} 942 950 1036 1100 1101 1102 1103 1150 1151 1152 1200 1201"),
        ("5.2", _AMD_GPUS),
    )
]
_CUDA_PACKAGES = ["cuda-nvcc-tools", "cuda-nvvm-tools", "cuda-cudart-dev", "cuda-crt-dev_linux-64", "libcurand-dev"]


def find_toolkits(listed: Sequence[Path] | None) -> dict[Toolkit, Path]:
    usual = [*sorted(Path("/usr/local").glob("cuda*")), *sorted(Path("/opt").glob("rocm*"))]
    found = {}
    for folder in usual if listed is None else listed:
        if toolkit := _read(folder):
            found[toolkit] = folder.resolve()
        elif listed:
            raise InputError(
                f"{folder} is neither CUDA (with bin/ptxas) nor ROCm (with amdgcn/bitcode); "
                "correct 'toolkits' in the configuration."
            )
    return found


def download(toolkit: Toolkit, cache: Path, context: TaskContext) -> Path:
    if toolkit.kind == "ROCm":
        return rocm.download(toolkit.version, cache, context)
    specs = [f"cuda-version {toolkit.version}.*", *_CUDA_PACKAGES]
    return conda.environment(cache, str(toolkit), specs, context, finish=_lay_out_cuda) / "cuda"


def attach(toolkit: Toolkit, folder: Path, sandbox: Sandbox) -> None:
    """clang finds CUDA by the ptxas on PATH, and ROCm by its variable."""
    sandbox.mount(folder.parent if toolkit.downloaded else folder)
    libraries = str(folder / ("lib64" if toolkit.kind == "CUDA" else "lib"))
    for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
        sandbox.extend(variable, libraries)
    sandbox.extend("PATH", str(folder / "bin"))
    sandbox.env[f"{toolkit.kind.upper()}_PATH"] = str(folder)


def _read(folder: Path) -> Toolkit | None:
    if (ptxas := folder / "bin" / "ptxas").exists():
        about, usage = (
            run([ptxas, flag], TaskContext()).stdout.decode(errors="replace") for flag in ("--version", "--help")
        )
        release = re.search(r"release (\d+\.\d+)", about)
        architectures = tuple(sorted(set(re.findall(r"'(sm_\w+)'", usage))))
        return Toolkit(kind="CUDA", version=release[1], architectures=architectures) if release else None
    if libraries := sorted(folder.glob("amdgcn/bitcode/oclc_isa_version_*.bc")):
        stamp = folder / ".info" / "version"
        release = re.match(r"\d+\.\d+", stamp.read_text()) if stamp.exists() else None
        architectures = tuple(f"gfx{path.stem.rpartition('_')[2]}" for path in libraries)
        return Toolkit(kind="ROCm", version=release[0] if release else "0", architectures=architectures)
    return None


def _lay_out_cuda(prefix: Path) -> None:
    """As NVIDIA does, which is the only layout that clang knows."""
    cuda = prefix / "cuda"
    (cuda / "bin").mkdir(parents=True)
    for tool in ("ptxas", "nvlink", "fatbinary"):
        os.link(prefix / "bin" / tool, cuda / "bin" / tool)  # clang would follow a symbolic link out of the folder
    target = "../targets/x86_64-linux"
    for name, place in {"include": f"{target}/include", "lib64": f"{target}/lib", "nvvm": "../nvvm"}.items():
        (cuda / name).symlink_to(place)
