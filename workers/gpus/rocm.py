"""Enough of ROCm to compile HIP, put together from Debian's packages and conda-forge's."""

from pathlib import Path

from workers.context import TaskContext
from workers.packages import conda
from workers.packages.debian import Debian
from workers.packages.installed import Installed, link

# Version -> Debian's suite and packages, and conda-forge's. Only Debian has HIP's headers.
_PARTS = {
    "6.4": ("sid", ["libamdhip64-dev"], ["hip-runtime-amd 6.3.*", "rocm-device-libs 6.4.*"]),
    "5.2": ("bookworm", ["libamdhip64-dev", "rocm-device-libs"], []),
}


def download(version: str, cache: Path, context: TaskContext) -> Path:
    installed, (suite, from_debian, from_conda) = Installed(cache / "tools" / f"ROCm-{version}"), _PARTS[version]

    def install() -> None:
        if from_conda:
            conda.install(cache, installed.folder, f"ROCm {version}", from_conda, context)
        context.announce(f"Installing ROCm {version} from Debian's packages into {installed.folder}")
        Debian(cache, suite, context).unpack(from_debian, installed.folder)
        _lay_out(installed.folder, version)

    installed.ensure(from_debian, install, context)
    # Newer clangs ask for code object 6, which 5.2 predates. Kernels get the same hidden arguments as in 5.
    bitcode = installed.folder / "rocm/amdgcn/bitcode"
    link(bitcode / "oclc_abi_version_600.bc", bitcode / "oclc_abi_version_500.bc")
    return installed.folder / "rocm"


def _lay_out(root: Path, version: str) -> None:
    """As AMD does, and without the packages' other headers and libraries."""
    rocm = root / "rocm"
    for folder in ("bin", "include", "lib"):
        (rocm / folder).mkdir(parents=True, exist_ok=True)
    link(rocm / "include/hip", root / "usr/include/hip")
    for library in root.glob("lib/libamdhip64.so*"):
        link(rocm / "lib" / library.name, library)
    for bitcode in root.glob("**/lib/**/amdgcn/bitcode"):
        link(rocm / "amdgcn", bitcode.parent)
    numbers = zip(("MAJOR", "MINOR", "PATCH"), [*version.split("."), "0"], strict=True)
    (rocm / "bin/.hipVersion").write_text("".join(f"HIP_VERSION_{part}={number}\n" for part, number in numbers))
