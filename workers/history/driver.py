"""What clang's driver knows at a commit, read from its source so that nothing need be built."""

import re

from app.model.gpu.preflight import OldestClang
from app.model.history import End
from workers.history.mirror import Mirror

_TABLES = [f"clang/include/clang/Basic/{name}" for name in ("Cuda.h", "OffloadArch.h", "OffloadArch.def")]
# During 24 the GPUs' names moved there.
_PARSERS = "llvm/include/llvm/TargetParser", "llvm/lib/TargetParser"
_VERSION_FILES = "llvm/CMakeLists.txt", "cmake/Modules/LLVMVersion.cmake"
# Added together with OpenMP's support for --offload-arch.
_DEDUCES_TARGET = "err_drv_failed_to_deduce_target_from_arch"
_CUDA_OF_CLANG_16 = (11, 8)  # from there on, a renamed diagnostic does not matter


def clang_at(mirror: Mirror, end: End) -> OldestClang | None:
    tables = "\n".join(mirror.ask("cat-file", "blob", f"{end.commit}:{path}") or "" for path in _TABLES)
    if not tables.strip():
        return None
    versions = [(int(major), int(minor)) for major, minor in re.findall(r"\bCUDA_(\d+)(\d)\b", tables)]
    driver = mirror.ask("cat-file", "blob", f"{end.commit}:clang/lib/Driver/Driver.cpp") or ""
    gpus = {name.lower() for name in re.findall(r"\b(?:SM_\d+[af]?|GFX[0-9a-f]{3,4})\b", tables)}
    if not gpus:
        listed = mirror.ask("grep", "-ohiE", "sm_[0-9]+[af]?|gfx[0-9a-f]{3,4}", end.commit, "--", *_PARSERS) or ""
        gpus = set(listed.lower().split())
    numbered = mirror.ask("grep", "-ohE", "LLVM_VERSION_MAJOR [0-9]+", end.commit, "--", *_VERSION_FILES)
    return OldestClang(
        major=int(numbered.split()[-1]) if numbered else None,
        name=f"clang {end.release}" if end.release else f"clang at {end.commit[:12]}",
        architectures=gpus,
        newest_cuda="{}.{}".format(*max(versions)) if versions else None,
        takes_offload_arch=_DEDUCES_TARGET in driver or max(versions, default=()) >= _CUDA_OF_CLANG_16,
    )
