"""Compiler Explorer's short links."""

import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple, TypeVar

from pydantic import BaseModel, Field, RootModel, ValidationError

from app.intake.downloads import DownloadError, Downloads
from app.intake.languages import family

_LANGUAGES = {
    "c": "c", "c++": "cpp", "cuda": "cu", "llvm": "ll", "llvm_mir": "mir", "fortran": "f90", "mlir": "mlir",
    "hlsl": "hlsl", "openclc": "cl", "cpp_for_opencl": "clcpp", "objc": "m", "objc++": "mm",
}  # fmt: skip
# By what a compiler's id holds. Whatever else is not LLVM's, or is a vendor's.
_TOOLS = {
    "flang": "flang",
    "clang": "clang",
    "hiptrunk": "clang",
    "cltrunk": "clang",
    "llc": "llc",
    "mliropt": "mlir-opt",
    "mlirtranslate": "mlir-translate",
    "opt": "opt",
}
_ALL_OF_ARMV8 = (
    "armv8.8-a crypto profile rng memtag sve2 sve2-bitperm sve2-sm4 sve2-aes sve2-sha3 brbe f32mm f64mm fp16fml ls64 "
    "sme sme-f64f64 sme-i16i64 sme2"
)
# The flags that the site's configuration gives a compiler, by how its id starts. A link holds only the user's.
_OWN_FLAGS = {
    "hiptrunk": "-x hip --offload-arch=gfx908 --cuda-device-only -nogpuinc -nogpulib "
    "-include __clang_hip_runtime_wrapper.h",
    "hipclang": "-x hip --cuda-device-only -O3 -include hip/hip_runtime.h",
    "cuclang|cltrunk": "--cuda-gpu-arch=sm_90 --cuda-device-only",
    "hlsl_clang": "--driver-mode=dxc",
    "flangtrunk-fc": "-fc1",
    "armv7": "--target=arm-linux-gnueabihf",
    "armv8-full": f"--target=aarch64-linux-gnu -march={_ALL_OF_ARMV8.replace(' ', '+')}",
    "armv8": "--target=aarch64-linux-gnu",
    "rv32": "--target=riscv32-unknown-linux-gnu -march=rv32gc -mabi=ilp32d",
    "rv64": "--target=riscv64-unknown-linux-gnu -march=rv64gc -mabi=lp64d",
    "c?ppc64le": "--target=powerpc64le",
    "c?ppc64": "--target=powerpc64",
    "loongarch64": "--target=loongarch64-unknown-linux-gnu",
    **{name: f"--target={name}-elf" for name in ("mips64el", "mips64", "mipsel", "mips")},
    **{f"c?{name}": f"--target={name}" for name in ("wasm32", "bpf", "m68k")},
}
_OVERRIDES = {"stdver": "-std={}", "arch": "--target={}", "stdlib": "-stdlib={}"}
_TRUNK = re.compile(r"trunk|^rv(?:32|64)-c?clang$")
_MOST_PANES = 4
_Reply = TypeVar("_Reply", bound=BaseModel)


# A link made through the API comes back as it was posted, so any key may be absent.
class _Override(BaseModel):
    name: str = ""
    value: str = ""


class _Filters(BaseModel):
    execute: bool = False


class _Tool(BaseModel):
    id: str = ""
    args: str | list[str] = ""


class Compiler(BaseModel):
    id: str = ""
    options: str | None = ""
    semver: str = ""
    overrides: list[_Override] = []
    filters: _Filters = _Filters()
    tools: list[_Tool] = []


class _Executor(BaseModel):
    compiler: Compiler = Compiler()
    arguments: str = ""
    stdin: str = ""


class _Panes(BaseModel):
    compilers: list[Compiler] = []
    executors: list[_Executor] = []


class _Session(_Panes):
    id: int | None = None
    language: str = "c++"
    source: str = ""
    conformanceview: _Panes | Literal[False] | None = None


class _TreeFile(BaseModel):
    filename: str | None = None
    content: str = ""
    editor: int | None = Field(None, alias="editorId")
    is_included: bool = Field(True, alias="isIncluded")
    is_main: bool = Field(False, alias="isMainSource")


class _Tree(_Panes):
    language: str = Field("c++", alias="compilerLanguageId")
    files: list[_TreeFile] = []


class _State(BaseModel):
    sessions: list[_Session] = []
    trees: list[_Tree] = []


class Example(NamedTuple):
    files: dict[str, str]
    """The one that is compiled comes first."""
    commands: list[str]
    """Of each pane in turn, the likeliest first."""
    version: str | None
    """Of the compiler, if the link has only one of LLVM's. With several, nothing says which of them fails."""


def read_example(downloads: Downloads, link_id: str) -> Example:
    language, files, panes = _workspace(_ask(downloads, f"shortlinkinfo/{link_id}", _State))
    runs = [(executor.compiler, executor) for executor in panes.executors]
    shown = [(compiler, _Executor() if compiler.filters.execute else None) for compiler in panes.compilers]
    ours = [pane for pane in (*runs, *shown) if _tool(pane[0], language)]
    ours.sort(key=lambda pane: not _TRUNK.search(pane[0].id))
    name = next(iter(files))
    commands = [*(line for compiler, _ in shown for line in _tidying(compiler, name))][:1]
    for compiler, executor in ours[:_MOST_PANES]:
        commands += _commands(compiler, executor, language, name)
    is_alone = len({compiler.id for compiler, _ in ours}) == 1
    return Example(files, commands, _version(downloads, ours[0][0], language) if is_alone else None)


def _workspace(state: _State) -> tuple[str, dict[str, str], _Panes]:
    """The language, the files and the panes: of a tree of files, or else of the first editor."""
    in_editor = {session.id: session.source for session in state.sessions}
    for tree in (tree for tree in state.trees if tree.language in _LANGUAGES):
        named = [file for file in tree.files if file.is_included and file.filename and family(file.filename)]
        named.sort(key=lambda file: not file.is_main)
        if files := {str(file.filename): in_editor.get(file.editor) or file.content for file in named}:
            return tree.language, files, tree
    for session in (each for each in state.sessions if each.source.strip() and each.language in _LANGUAGES):
        compared = session.conformanceview.compilers if session.conformanceview else []
        panes = _Panes(compilers=[*session.compilers, *compared], executors=session.executors)
        return session.language, {f"example.{_LANGUAGES[session.language]}": session.source}, panes
    raise DownloadError("it holds no source in a language of LLVM's")


def _commands(compiler: Compiler, executor: _Executor | None, language: str, name: str) -> Iterator[str]:
    tool = str(_tool(compiler, language))
    debug = ["-g"] if language in ("c", "c++") else []  # the site needs it to colour the lines
    words = [tool, *debug, *_flags(compiler)]
    if not (executor or tool.startswith(("llc", "mlir")) or language == "hlsl" or "-fc1" in words):
        words.append("-S")
    yield " ".join([*words, name])
    if executor:
        given = f"<<< {shlex.quote(executor.stdin)}" if executor.stdin else ""
        yield " ".join(filter(None, ["./a.out", executor.arguments, given]))


def _tidying(compiler: Compiler, name: str) -> Iterator[str]:
    for tool in (tool for tool in compiler.tools if tool.id.startswith("clangtidy")):
        arguments = tool.args if isinstance(tool.args, str) else shlex.join(tool.args)
        yield " ".join(filter(None, ["clang-tidy", arguments, name, "--", *_flags(compiler)]))


def _flags(compiler: Compiler) -> list[str]:
    options = compiler.options or ""
    own = next((flags for start, flags in _OWN_FLAGS.items() if re.match(start, compiler.id)), "").split()
    # Architectures add up, where any other flag of the user's replaces the site's.
    if re.search(r"--(?:offload|cuda-gpu)-arch", options):
        own = [flag for flag in own if not re.match(r"--(?:offload|cuda-gpu)-arch", flag)]
    chosen = [
        _OVERRIDES[each.name].format(each.value)
        for each in compiler.overrides
        if each.name in _OVERRIDES and each.value
    ]
    return [*own, *chosen, *options.split()]


def _tool(compiler: Compiler, language: str) -> str | None:
    tool = next((tool for mark, tool in _TOOLS.items() if mark in compiler.id), None)
    return "clang++" if tool == "clang" and language in ("c++", "cuda") else tool


def _version(downloads: Downloads, compiler: Compiler, language: str) -> str | None:
    """Ids spell versions in no regular way."""
    if _TRUNK.search(compiler.id):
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
