"""Compiler Explorer's short links."""

import re
from typing import NamedTuple, TypeVar

from pydantic import BaseModel, RootModel, ValidationError

from app.intake.downloads import DownloadError, Downloads

_LANGUAGES = {"c": "c", "c++": "cpp", "cuda": "cu", "llvm": "ll", "llvm_mir": "mir", "fortran": "f90", "mlir": "mlir"}
# By what a compiler's id holds. Whatever else is not LLVM's, or is a vendor's.
_TOOLS = {
    "flang": "flang",
    "clang": "clang",
    "hiptrunk": "clang",
    "cltrunk": "clang",
    "llc": "llc",
    "mliropt": "mlir-opt",
    "opt": "opt",
}
# The flags that the site's configuration gives a compiler, by how its id starts. A link holds only the user's.
_OWN_FLAGS = {
    "hiptrunk": "-x hip --offload-arch=gfx908 --cuda-device-only -nogpuinc -nogpulib "
    "-include __clang_hip_runtime_wrapper.h",
    "hipclang": "-x hip --cuda-device-only -O3 -include hip/hip_runtime.h",
    "cuclang|cltrunk": "--cuda-gpu-arch=sm_90 --cuda-device-only",
    "armv7": "--target=arm-linux-gnueabihf",
    "armv8": "--target=aarch64-linux-gnu",
    "rv32": "--target=riscv32-unknown-linux-gnu -march=rv32gc -mabi=ilp32d",
    "rv64": "--target=riscv64-unknown-linux-gnu -march=rv64gc -mabi=lp64d",
    "ppc64le": "--target=powerpc64le",
    "ppc64": "--target=powerpc64",
    "loongarch64": "--target=loongarch64-unknown-linux-gnu",
    **{name: f"--target={name}-elf" for name in ("mips64el", "mips64", "mipsel", "mips")},
    **{f"c?{name}": f"--target={name}" for name in ("wasm32", "bpf", "m68k")},
}
_Reply = TypeVar("_Reply", bound=BaseModel)


class Compiler(BaseModel):
    id: str = ""
    options: str = ""
    semver: str = ""


class _Executor(BaseModel):
    compiler: Compiler = Compiler()


class _Session(BaseModel):
    """A link made through the API comes back as it was posted, so any key may be absent."""

    language: str = "c++"
    source: str = ""
    compilers: list[Compiler] = []
    executors: list[_Executor] = []


class _State(BaseModel):
    sessions: list[_Session] = []


class Example(NamedTuple):
    name: str
    source: str
    commands: list[str]
    version: str | None
    """Of the compiler, if the link has only one of LLVM's. With several, nothing says which of them fails."""


def read_example(downloads: Downloads, link_id: str) -> Example:
    sessions = _ask(downloads, f"shortlinkinfo/{link_id}", _State).sessions
    session = next((s for s in sessions if s.source.strip() and s.language in _LANGUAGES), None)
    if session is None:
        raise DownloadError("it holds no source in a language of LLVM's")
    name = f"example.{_LANGUAGES[session.language]}"
    panes = [(executor.compiler, True) for executor in session.executors] + [(c, False) for c in session.compilers]
    ours = [(compiler, runs, tool) for compiler, runs in panes if (tool := _tool(compiler, session.language))]
    if not ours:
        return Example(name, session.source, [], None)
    compiler, runs, tool = max(ours, key=lambda pane: "trunk" in pane[0].id)
    words = [tool, *_own_flags(compiler), *compiler.options.split()]
    if not runs and not tool.startswith(("llc", "mlir")):
        words.append("-S")
    commands = [" ".join([*words, name])]
    if runs:
        commands.append("./a.out")
    alone = len({pane[0].id for pane in ours}) == 1
    version = _version(downloads, compiler, session.language) if alone else None
    return Example(name, session.source, commands, version)


def _own_flags(compiler: Compiler) -> list[str]:
    flags = next((flags for start, flags in _OWN_FLAGS.items() if re.match(start, compiler.id)), "").split()
    # Architectures add up, where any other flag of the user's replaces the site's.
    has_own = re.search(r"--(?:offload|cuda-gpu)-arch", compiler.options)
    return [flag for flag in flags if not (has_own and re.match(r"--(?:offload|cuda-gpu)-arch", flag))]


def _tool(compiler: Compiler, language: str) -> str | None:
    tool = next((tool for mark, tool in _TOOLS.items() if mark in compiler.id), None)
    return "clang++" if tool == "clang" and language in ("c++", "cuda") else tool


def _version(downloads: Downloads, compiler: Compiler, language: str) -> str | None:
    """Ids spell versions in no regular way."""
    if "trunk" in compiler.id:
        return "trunk"
    try:
        known = _ask(downloads, f"compilers/{language}?fields=id,semver", RootModel[list[Compiler]]).root
    except DownloadError:
        return None
    found = re.match(r"\d{1,2}(\.\d{1,2}){1,2}\b", next((c.semver for c in known if c.id == compiler.id), ""))
    return found[0] if found and "rocm" not in compiler.id else None


def _ask(downloads: Downloads, path: str, shape: type[_Reply]) -> _Reply:
    reply = downloads.get(f"{downloads.sites.compiler_explorer_url}/api/{path}", "application/json")
    try:
        return shape.model_validate_json(reply)
    except ValidationError:
        raise DownloadError("Compiler Explorer's answer was not understood") from None
