"""OpenMP's device runtime, built by a prebuilt clang whose packages lack it."""

import shutil
from pathlib import Path

from app.errors import InputError
from workers.context import TaskContext
from workers.packages.host import Host
from workers.run.process import Bounds
from workers.run.sandbox import SYSTEM_PATH
from workers.run.toolchain import Toolchain

SOURCES = ("cmake", "libc", "llvm/cmake", "llvm/utils", "offload", "openmp", "runtimes")
_SECONDS = 1800


def build(toolchain: Toolchain, triple: str, folder: Path, host: Host, context: TaskContext, into: Path) -> None:
    """From `folder`/src."""
    sandbox, tools = host.sandbox(folder)
    toolchain.attach(sandbox, folder)
    sandbox.extend("PATH", ":".join([f"{tools}/fallbacks", *SYSTEM_PATH]))
    (folder / "build").mkdir()
    source, output = sandbox.mount(folder / "src", "src"), sandbox.mount(folder / "build", "build", writable=True)
    definitions = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "CMAKE_DISABLE_FIND_PACKAGE_LLVM": "ON",
        "CMAKE_DISABLE_FIND_PACKAGE_Clang": "ON",
        "LLVM_ENABLE_RUNTIMES": "openmp",
        "LLVM_INCLUDE_TESTS": "OFF",
        "LLVM_DEFAULT_TARGET_TRIPLE": triple,
        **{f"CMAKE_{language}_COMPILER_TARGET": triple for language in ("C", "CXX")},
        **{f"CMAKE_{language}_FLAGS": "-flto -nogpulib" for language in ("C", "CXX")},
    }
    sandbox.env |= {"CC": "clang", "CXX": "clang++"}
    configure = ["cmake", "-GNinja", f"-S{source}/runtimes", *(f"-D{n}={value}" for n, value in definitions.items())]
    for argv in (configure, ["ninja", "ompdevice"]):
        if sandbox.run(argv, output, context.log, context, Bounds(_SECONDS)).code:
            raise InputError("This release's packages lack OpenMP's device runtime, and it did not build.")
    staged = into.with_name(f".{into.name}")
    staged.mkdir(parents=True, exist_ok=True)
    for library in (*folder.glob("build/**/libomptarget-*.bc"), *folder.glob("build/**/libompdevice.a")):
        shutil.copy(library, staged)
    staged.rename(into)
