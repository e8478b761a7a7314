"""Which reducer takes which file, and how each is started."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from workers.context import TaskContext
from workers.packages import libraries
from workers.packages.debian import Debian
from workers.packages.installed import Installed
from workers.packages.network import fetching
from workers.reduction.driver import CORES, Reducer
from workers.run.sandbox import Sandbox
from workers.run.toolchain import Toolchain

IR = {".ll", ".bc", ".mir"}
C = {".c", ".i", ".cl"}
CXX = {".cpp", ".cc", ".cxx", ".c++", ".ii", ".cppm", ".cu", ".hip", ".h", ".hpp", ".cuh"}
_OTHER_TEXT = {".mlir", ".f", ".f90", ".f95", ".f03", ".f08", ".s", ".m", ".mm"}
_CVISE_PACKAGES = ("cvise", "clang-format-15", "unifdef", "python3-chardet", "python3-pebble", "python3-psutil")


def suffix_of(name: str) -> str:
    return PurePosixPath(name).suffix.lower()


def is_reducible(name: str) -> bool:
    return suffix_of(name) in IR | C | CXX | _OTHER_TEXT


@dataclass(frozen=True)
class Reducers:
    toolchains: Callable[[], Iterable[Toolchain]]
    """Those that may have LLVM's reducers, the likeliest to read the job's IR first."""
    cache: Path
    context: TaskContext

    def for_file(self, name: str, command: str) -> Iterator[Reducer]:
        """Each is tried only if the one before it failed."""
        suffix = suffix_of(name)
        tool = "llvm-reduce" if suffix in IR else "mlir-reduce" if suffix == ".mlir" else None
        for toolchain in self.toolchains() if tool else ():
            if toolchain.has(str(tool)):
                yield _mlir_reduce(toolchain) if suffix == ".mlir" else _llvm_reduce(toolchain, suffix, command)
        if suffix != ".bc":
            yield _cvise(installed_cvise(self.cache, self.context), suffix)


def installed_cvise(cache: Path, context: TaskContext) -> Path:
    """Debian 12's, whose Python has the version that Culprit's build tools bring."""
    installed = Installed(cache / "tools" / "cvise")

    def install() -> None:
        context.announce(f"Installing C-Vise from Debian's packages into {installed.folder}")
        Debian(cache, "bookworm", context).install(_CVISE_PACKAGES, installed.folder)
        program = installed.folder / "usr/bin/cvise"
        program.write_text(program.read_text().replace("= '/usr/bin/clang", "= destdir + '/usr/bin/clang"))

    with fetching("C-Vise"):
        installed.ensure(_CVISE_PACKAGES, install, context)
    return installed.folder


def _llvm_reduce(toolchain: Toolchain, suffix: str, command: str) -> Reducer:
    target = re.findall(r"-mtriple[= ]([\w.-]+)", command)[:1] if suffix == ".mir" else []

    def start(sandbox: Sandbox, scratch: Path, _host: str, test: str) -> Sequence[str]:
        toolchain.attach(sandbox, scratch)
        parallel = f"$(llvm-reduce --help | grep -q -- ' -j ' && echo -j {CORES})"  # since LLVM 14
        arguments = [f"--test={test}", *(f"-mtriple={triple}" for triple in target), f"input{suffix}"]
        return ["bash", "-c", f'llvm-reduce {parallel} "$@"', "bash", *arguments]

    return Reducer("llvm-reduce", f"input{suffix}", start)


def _mlir_reduce(toolchain: Toolchain) -> Reducer:
    def start(sandbox: Sandbox, scratch: Path, _host: str, test: str) -> Sequence[str]:
        toolchain.attach(sandbox, scratch)
        return ["mlir-reduce", "input.mlir", f"-reduction-tree=traversal-mode=0 test={test}", "-o", "output.mlir"]

    return Reducer("mlir-reduce", "input.mlir", start, wants_failure=True)


def _cvise(folder: Path, suffix: str) -> Reducer:
    name = "input.c" if suffix in C else "input.cpp"  # it parses CUDA and HIP as far as they are C++

    def start(sandbox: Sandbox, _scratch: Path, host: str, test: str) -> Sequence[str]:
        root = sandbox.mount(folder, "cvise")
        for library, replacement in libraries.replacements(folder).items():
            sandbox.mount(replacement, str(library))
        sandbox.env |= {
            "DESTDIR": root,
            "PATH": f"{root}/usr/bin",
            "PYTHONPATH": f"{root}/usr/lib/python3/dist-packages",
            "LD_LIBRARY_PATH": ":".join(f"{root}/{each}" for each in libraries.FOLDERS),
        }
        options = [f"--n={CORES}", "--tidy", "--shaddap", "--skip-key-off", "--timeout=86400"]
        if suffix not in C | CXX:
            options.append("--not-c")
        return [f"{host}/bin/python3", f"{root}/usr/bin/cvise", *options, test, name]

    return Reducer("C-Vise", name, start)
