"""What a compiler's command line asks of GPUs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from app.model.builds.tools import TOOLS, drivers_in
from app.model.gpu.equipment import Vendor, vendor_of
from app.model.shell import Command

Language = Literal["openmp", "cuda", "hip"]
TRIPLES: dict[Vendor, str] = {"nvidia": "nvptx64-nvidia-cuda", "amd": "amdgcn-amd-amdhsa"}
ARCHITECTURE = re.compile(r"\b(?:sm_\d{2,3}[af]?|gfx[0-9a-f]{3,4}|gfx\d{1,2}(?:-\d)?-generic)\b")
_TRIPLE_STARTS: dict[Vendor, str] = {"nvidia": "nvptx", "amd": r"amdgcn|\bamdgpu[\d.a-f]*-amd"}
# Those that decide whether code reaches the device, and in what form.
_OFFLOAD_FLAG = re.compile(r"-f(no-)?(openmp|offload).*|--(no-)?offload-.*|-Xopenmp-target.*|-march=(sm_|gfx).*")


@dataclass(frozen=True)
class Compile:
    """One call of clang or flang."""

    command: Command

    def has(self, flags: str) -> bool:
        return self.command.has(flags)

    @property
    def language(self) -> Language | None:
        """None if it offloads nothing."""
        if self.has(r"-x ?hip|[^\s=]+\.hip"):
            return "hip"
        if self.has(r"-x ?cuda|[^\s=]+\.cu"):
            return "cuda"
        return "openmp" if self.openmp and self.has(r"--offload-(?:arch|targets)=\S+|-fopenmp-targets=\S+") else None

    @property
    def openmp(self) -> bool:
        return self.has("-fopenmp(?:=libomp)?")

    @property
    def architectures(self) -> list[str]:
        return ARCHITECTURE.findall(self.command.text) if self.language else []

    @property
    def vendors(self) -> set[Vendor]:
        named = {vendor for vendor, start in _TRIPLE_STARTS.items() if re.search(start, self.command.text)}
        usual: dict[Language | None, set[Vendor]] = {"cuda": {"nvidia"}, "hip": {"amd"}}
        return (
            (named | set(map(vendor_of, self.architectures)) or usual.get(self.language, set()))
            if self.language
            else set()
        )

    @property
    def assembles(self) -> bool:
        return not self.has("-cc1|-fc1|-E|-S|-M|-fsyntax-only|-emit-llvm|--version|--analyze|--driver-mode=dxc")

    @property
    def links(self) -> bool:
        return self.assembles and not self.has("-c|--precompile|--(?:cuda|offload)-device-only")

    @property
    def takes_device_libraries(self) -> bool:
        return bool(self.language) and not self.has("-cc1|-fc1|-fsyntax-only|-nogpulib|-nocudalib|--no-offloadlib")

    @property
    def takes_toolkit_headers(self) -> bool:
        return self.language in ("cuda", "hip") and not self.has("-cc1|-nogpuinc|-nocudainc|--no-offload-inc")

    @property
    def takes_toolkit(self) -> bool:
        return self.takes_device_libraries or self.takes_toolkit_headers

    @property
    def sanitizers(self) -> list[str]:
        return [name for names in re.findall(r"-fsanitize=([\w,-]+)", self.command.text) for name in names.split(",")]

    @property
    def offload_flags(self) -> list[str]:
        return [word for word in self.command.words if _OFFLOAD_FLAG.fullmatch(word)]


def compiles(commands: Iterable[Command]) -> list[Compile]:
    return [
        Compile(_with_flags_apart(command)) for command in commands if drivers_in(command) and not command.has("-###")
    ]


def _with_flags_apart(command: Command) -> Command:
    """A build system takes the compiler's flags in one word, as in `make CC=clang CFLAGS="-O2 -fopenmp"`."""
    if command.program in TOOLS:
        return command
    values = (re.sub(r"^(?:-D)?\w+(?::\w+)?=", "", word) for word in command.words)
    return Command(tuple(flag for value in values for flag in value.split()))
