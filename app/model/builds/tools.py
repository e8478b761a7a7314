"""LLVM's tools and back ends, as far as Culprit can build them."""

import re
from typing import NamedTuple

from app.model.shell import Command


class Tool(NamedTuple):
    target: str
    projects: tuple[str, ...] = ()


_FLANG = ("clang", "flang", "mlir")
_CORE = """FileCheck bugpoint count dsymutil llc lli not obj2yaml opt split-file yaml2obj llvm-ar llvm-as
llvm-bcanalyzer llvm-cov llvm-cxxfilt llvm-diff llvm-dis llvm-dwarfdump llvm-extract llvm-jitlink llvm-link llvm-lto
llvm-lto2 llvm-mc llvm-mca llvm-nm llvm-objcopy llvm-objdump llvm-profdata llvm-ranlib llvm-readelf llvm-readobj
llvm-reduce llvm-size llvm-split llvm-strip llvm-symbolizer llvm-tblgen llvm-addr2line llvm-dwp llvm-lib llvm-modextract
llvm-pdbutil llvm-rc llvm-stress llvm-strings verify-uselistorder"""
_CLANG = "clang-check clang-format clang-linker-wrapper clang-offload-bundler clang-repl clang-scan-deps"
_MLIR = "mlir-cpu-runner mlir-opt mlir-reduce mlir-runner mlir-translate"

TOOLS: dict[str, Tool] = {
    **{name: Tool(name) for name in _CORE.split()},
    **{name: Tool("clang", ("clang",)) for name in ("clang", "clang++", "clang-cl", "clang-cpp")},
    **{name: Tool(name, ("clang",)) for name in _CLANG.split()},
    **{name: Tool(name, ("clang", "clang-tools-extra")) for name in ("clang-query", "clang-tidy", "clangd")},
    **{name: Tool("lld", ("lld",)) for name in ("lld", "ld.lld", "ld64.lld", "lld-link", "wasm-ld")},
    **{name: Tool("flang", _FLANG) for name in ("flang", "flang-new")},
    **{name: Tool(name, _FLANG) for name in ("bbc", "fir-opt", "tco")},
    **{name: Tool(name, ("mlir",)) for name in _MLIR.split()},
}
# They obey -opt-bisect-limit.
COUNT_PASSES = ("clang", "clang++", "flang", "flang-new", "ld.lld", "llc", "opt")
# Any program of such a name is LLVM's, whether or not it is listed above.
LLVM_PROGRAM = re.compile(
    r"(?!llvm-lit$)(?:llvm|mlir|clang|flang|lldb)-[\w.+-]+|lldb|scan-build|(?:clang\+\+|llc|opt|lli|ld\.lld|lld)-\d+"
)
# A tool -> its other name. Each tree has one of the two.
RENAMED = {
    "flang": "flang-new",
    "flang-new": "flang",
    "mlir-runner": "mlir-cpu-runner",
    "mlir-cpu-runner": "mlir-runner",
}

# Back end -> how a triple's architecture, or a GPU's name, starts.
BACKENDS = {
    "AArch64": "aarch64|arm64",
    "AMDGPU": r"amdgcn|amdgpu|r600|gfx\d",
    "ARC": r"arc\b",
    "ARM": "arm|thumb",
    "AVR": "avr",
    "BPF": "bpf",
    "CSKY": "csky",
    "DirectX": "dxil",
    "Hexagon": "hexagon",
    "Lanai": "lanai",
    "LoongArch": "loongarch",
    "M68k": "m68k",
    "Mips": "mips",
    "MSP430": "msp430",
    "NVPTX": r"nvptx|sm_\d",
    "PowerPC": "powerpc|ppc",
    "RISCV": "riscv",
    "Sparc": "sparc",
    "SPIRV": "spirv",
    "SystemZ": "s390x|systemz",
    "VE": r"ve\b",
    "WebAssembly": "wasm",
    "X86": "x86|i[3-6]86|amd64",
    "XCore": "xcore",
    "Xtensa": "xtensa",
}
# LLVM takes any back end in its list of experimental ones, so those that have left it since can stay here.
EXPERIMENTAL = {"ARC", "CSKY", "DirectX", "LoongArch", "M68k", "SPIRV", "VE", "Xtensa"}
NATIVE = "X86"  # workers run on x86-64


def tools_in(command: Command) -> set[str]:
    """Wherever it names them, as in `make CC=clang`. Two are English words, and tools only at its start."""
    names, english = re.findall(r"[\w./+-]+", command.text), {"not", "count"}
    return (TOOLS.keys() - english) & set(names) | english & set(names[:1])


def drivers_in(command: Command) -> set[str]:
    """clang, flang, both or neither."""
    return {TOOLS[tool].target for tool in tools_in(command)} & {"clang", "flang"}
