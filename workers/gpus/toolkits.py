"""CUDA and ROCm: those on the node, and those that are downloaded on demand."""

import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from app.errors import InputError
from app.model.gpu.equipment import Toolkit
from app.model.revisions import version_key
from workers.blocking import run
from workers.context import TaskContext
from workers.gpus import rocm
from workers.gpus.amd_runtime import HSA, AmdRuntime, links, names_of
from workers.packages import conda
from workers.packages.network import fetching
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
OPT = Path("/opt")
# clang looks only in the first. In newer ROCms that is a link, which a small install may lack.
_BITCODE = ("amdgcn/bitcode", "lib/llvm/amdgcn/bitcode", "lib/llvm/lib/clang/*/lib/amdgcn/bitcode")
_ISA_LIBRARIES = "oclc_isa_version_*.bc"


class Toolkits:
    """Those of one node."""

    def __init__(self, listed: Sequence[Path] | None, cache: Path) -> None:
        self._listed, self._cache = listed, cache
        self.installed = find_toolkits(listed)

    @cached_property
    def amd_runtime(self) -> AmdRuntime | None:
        """One for all runs and checks, whichever ROCm a job compiles with: the newest, since it serves old programs."""
        for folders in (self._listed or (), _usual_rocms()):
            roots = [root for root in map(_rocm_root, folders) if names_of(HSA, [root / "lib"])]
            if newest := max(reversed(roots), key=_rocm_key, default=None):
                return AmdRuntime.find(newest, _rocm_version(newest))
        return AmdRuntime.find(None, None)

    def attach(
        self, toolkit: Toolkit, sandbox: Sandbox, scratch: Path, context: TaskContext, hip: str | None = None
    ) -> None:
        """clang finds CUDA by the ptxas on PATH, and ROCm by its variable. `hip` has the node's runtime."""
        folder = download(toolkit, self._cache, context) if toolkit.downloaded else self.installed[toolkit]
        sandbox.mount(folder.parent if toolkit.downloaded else folder)
        if toolkit.kind == "ROCm" and toolkit.downloaded and hip:
            # clang links HIP from the folder that has its headers.
            parts = {name: folder / name for name in ("amdgcn", "bin", "include")} | {"lib": Path(hip)}
            folder = Path(sandbox.mount(links(scratch / "rocm", parts), "rocm"))
        elif toolkit.kind == "ROCm" and (bitcode := _bitcode(folder)) != folder / _BITCODE[0]:
            sandbox.env["HIP_DEVICE_LIB_PATH"] = str(bitcode)
        libraries = str(folder / ("lib64" if toolkit.kind == "CUDA" else "lib"))
        for variable in ("LIBRARY_PATH", "LD_LIBRARY_PATH"):
            sandbox.extend(variable, libraries)
        sandbox.extend("PATH", str(folder / "bin"))
        sandbox.env[f"{toolkit.kind.upper()}_PATH"] = str(folder)


def find_toolkits(listed: Sequence[Path] | None) -> dict[Toolkit, Path]:
    usual = [*sorted(Path("/usr/local").glob("cuda*")), *_usual_rocms()]
    found = {}
    for folder in usual if listed is None else listed:
        if cuda := _read_cuda(folder):
            found[cuda] = folder.resolve()
        elif own := _read_rocm(root := _rocm_root(folder)):
            found[own] = root
        elif listed:
            raise InputError(
                f"{folder} is neither CUDA (with bin/ptxas) nor ROCm (with amdgcn/bitcode); "
                "correct 'toolkits' in the configuration."
            )
    return found


def download(toolkit: Toolkit, cache: Path, context: TaskContext) -> Path:
    with fetching(str(toolkit), "--needs", f"{toolkit.kind.lower()}-toolkit"):
        if toolkit.kind == "ROCm":
            return rocm.download(toolkit.version, cache, context)
        specs = [f"cuda-version {toolkit.version}.*", *_CUDA_PACKAGES]
        return conda.environment(cache, str(toolkit), specs, context, finish=_lay_out_cuda) / "cuda"


def _read_cuda(folder: Path) -> Toolkit | None:
    if not (ptxas := folder / "bin" / "ptxas").exists():
        return None
    about, usage = (
        run([ptxas, flag], TaskContext()).stdout.decode(errors="replace") for flag in ("--version", "--help")
    )
    release = re.search(r"release (\d+\.\d+)", about)
    architectures = tuple(sorted(set(re.findall(r"'(sm_\w+)'", usage))))
    return Toolkit(kind="CUDA", version=release[1], architectures=architectures) if release else None


def _read_rocm(root: Path) -> Toolkit | None:
    if not (bitcode := _bitcode(root)):
        return None
    architectures = tuple(f"gfx{path.stem.rpartition('_')[2]}" for path in sorted(bitcode.glob(_ISA_LIBRARIES)))
    return Toolkit(kind="ROCm", version=_rocm_version(root), architectures=architectures)


def _usual_rocms() -> list[Path]:
    """Of two with one version, the later counts. That of `module load` is the last, and hides all newer ones."""
    roots = [_rocm_root(folder) for pattern in ("rocm*", "rocm/core-*") for folder in sorted(OPT.glob(pattern))]
    named = os.environ.get("ROCM_PATH", "").strip()
    loaded = _rocm_root(Path(named)) if named else None
    if not (loaded and (_bitcode(loaded) or names_of(HSA, [loaded / "lib"]))):
        return roots
    return [*(root for root in roots if _rocm_key(root) <= _rocm_key(loaded)), loaded]


def _rocm_root(folder: Path) -> Path:
    """As of 7.14, /opt/rocm holds a folder for each version, and perhaps links into one of them."""
    cores = [core.resolve() for core in folder.glob("core-*")]
    linked = [core for core in cores if core == (folder / "lib").resolve().parent]
    return max(linked or cores, key=_rocm_key, default=folder.resolve())


def _rocm_version(root: Path) -> str:
    stamp = root / ".info" / "version"
    release = re.search(r"\d+\.\d+", stamp.read_text(errors="replace") if stamp.is_file() else root.name)
    return release[0] if release else "0"


def _rocm_key(root: Path) -> tuple[int, ...]:
    return version_key(_rocm_version(root))


def _bitcode(root: Path) -> Path | None:
    return next((library.parent for place in _BITCODE for library in root.glob(f"{place}/{_ISA_LIBRARIES}")), None)


def _lay_out_cuda(prefix: Path) -> None:
    """As NVIDIA does, which is the only layout that clang knows."""
    cuda = prefix / "cuda"
    (cuda / "bin").mkdir(parents=True)
    for tool in ("ptxas", "nvlink", "fatbinary"):
        os.link(prefix / "bin" / tool, cuda / "bin" / tool)  # clang would follow a symbolic link out of the folder
    target = "../targets/x86_64-linux"
    for name, place in {"include": f"{target}/include", "lib64": f"{target}/lib", "nvvm": "../nvvm"}.items():
        (cuda / name).symlink_to(place)
