"""The obvious commands for a source, likeliest first, with the flags that the report's sentences name."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from app.intake.cleaning import WRAPPERS
from app.intake.gpus import is_architecture
from app.intake.linters import read_check
from app.intake.passages import Passage
from app.intake.sources import Source
from app.intake.symptoms import Complaint
from app.intake.tone import claim_in
from app.model.builds.tools import TOOLS
from app.model.gpu.equipment import vendor_of
from app.model.gpu.offload import TRIPLES

_FLAG = re.compile(
    r"(?<![\w/.=-])(?:--?(?:f|m|W|D|std=|target=|offload-arch=|cuda-gpu-arch=|passes=|pedantic|cl-"
    r"|global-isel|verify-|enable-|convert-|canonicalize|test-)(?:[\w=+,.:<>()-]*[\w>])?|-g)(?![\w-])"
)
_FOR_CLANG = r"-[fD].+|-W(?!error).+|-m(?!triple|attr|llvm).+|-g|--?(?:std|target|offload|cuda|pedantic|cl-).*"
_FOR_LLC = r"--?(?:mtriple|march|mcpu|mattr|global-isel|verify-machineinstrs|fast-isel|filetype|enable-).*"
_LEVEL = re.compile(r"(?<![\w/=])-?O(?:\{([0-3sz,]+)\}|([0-3sz]|fast))\b|/O([0-3sz])\b|-O\{([0-3sz])")
# By the oldest spelling, which the most releases know.
_STANDARDS = {
    "c++2c": r"\.\.\.\s*\[|(?i:c\+\+ ?26)",
    "c++2b": r"\(this |if consteval|\bauto\(|static \w+ operator ?\(|(?i:c\+\+ ?23)",
    "c++20": r"\b(?:concept|(?<!omp )requires|co_await|co_return|consteval|constinit|export module)\b"
    r"|<=>|\[\] ?<|\(auto\b|(?i:c\+\+ ?20)",
    "c++17": "",
}
# What a report calls a target -> its triple, and a processor where the default one is of no use.
_TARGETS = {
    r"nvptx|\bptx": ("nvptx64-nvidia-cuda", "sm_80"),
    r"amdgpu|amdgcn|\bgfx\d": ("amdgcn", "gfx900"),
    r"spir-?v": ("spirv64-unknown-unknown", ""),
    r"aarch64|arm64|\bsve\b": ("aarch64-linux-gnu", ""),
    r"riscv32|\brv32": ("riscv32", ""),
    r"risc-?v|\brv64": ("riscv64", ""),
    r"\barm(?:v\d|\b)|thumb": ("armv7-linux-gnueabihf", ""),
    r"powerpc|\bppc|\bpower(?:\d+\b|\])": ("powerpc64le-linux-gnu", ""),
    r"systemz|s390x": ("s390x-linux-gnu", ""),
    r"webassembly|wasm": ("wasm32", ""),
    r"loongarch": ("loongarch64", ""),
    r"\bi[3-6]86": ("i686-linux-gnu", ""),
    **{rf"\b{name}": (name, "") for name in ("mips", "hexagon", "sparc", "avr", "bpf", "msp430")},
}
# The passes whose names in a pipeline are not simply their names in lower case.
_PASSES = {
    "slp(?:.?vectoriz\\w+)?": "slp-vectorizer", "lv|loop.?vectoriz\\w+": "loop-vectorize",
    "aggressive.?instcombine": "aggressive-instcombine", "vector.?combine": "vector-combine",
    "indvar\\w*": "indvars", "loop.?unroll": "loop-unroll", "(?:simple.?)?loop.?unswitch": "simple-loop-unswitch",
    "jump.?threading": "jump-threading", "cvp|correlated.?\\w+": "correlated-propagation", "early.?cse": "early-cse",
    "dead.?arg\\w+": "deadargelim", "arg\\w*.?promotion": "argpromotion", "lsr|loop.?strength\\w*": "loop-reduce",
    "constraint.?elim\\w*": "constraint-elimination", "inliner": "inline", "function.?attrs": "function-attrs",
    **{name.replace("-", ".?"): name for name in (
        "instcombine", "instsimplify", "loop-simplifycfg", "simplifycfg", "newgvn", "gvn", "sroa", "licm", "dse",
        "ipsccp", "sccp", "reassociate", "memcpyopt", "globalopt", "attributor", "loop-idiom", "loop-rotate",
        "loop-deletion", "loop-interchange", "loop-fusion", "mem2reg", "openmp-opt", "infer-address-spaces",
    )},
}  # fmt: skip
# What a title calls an extension -> clang's flag for it.
_EXTENSIONS = {
    "mips16": "-mips16", "micromips": "-mmicromips", "thumb-?[12]?": "-mthumb", "apx": "-mapxf -mbmi", "avx2": "-mavx2",
    "avx-?512\\w*": "-march=x86-64-v4", "avx": "-mavx", "bmi2?": "-march=x86-64-v3", r"sse4[.\d]*": "-msse4.2",
    "sve2": "-march=armv8-a+sve2", "sve": "-march=armv8-a+sve", "rvv": "-march=rv64gcv", "simd128": "-msimd128",
}  # fmt: skip
_GENERATIONS = {"8": "gfx803", "10": "gfx1010"}
_OTHER_LANGUAGE = ("clang -x c", "clang++ -x c++")
_BACK_END = r"(?i)\bllc\b|back.?end|cannot select|isel|\bdag|machine|regalloc|codegen|assembly|lower"


@dataclass(frozen=True)
class Proposer:
    passages: Sequence[Passage]
    complaint: Complaint
    tool: str | None
    architecture: str | None

    def commands(self, source: Source) -> list[str]:
        """Each reads <source>. Whether it links, runs or prints its code is left to the symptom."""
        text = source.content[:200_000].decode(errors="replace")
        extension = PurePosixPath(source.name).suffix[1:].lower() or source.language
        if source.family == "c" and (check := read_check(self.passages)):
            return [check.command(flag) for flag in dict.fromkeys(self._standards(text, is_c=extension == "c"))]
        match source.family:
            case "c" if self.tool == "clang-format":
                found = ["clang-format"]
            case "c" if extension == "hlsl":
                profile = re.search(r"-T ?([a-z]+_6_\d+)", f"{text}\n{self._everything}")
                driver = f"clang --driver-mode=dxc -T {profile[1] if profile else 'lib_6_3'}"
                found = [driver, f"{driver} -hlsl-no-stdinc"]
            case "c" if self.tool == "clangd":
                return ["clangd --check=<source>"]
            case _ if self.tool and self.tool not in (*TOOLS, *WRAPPERS):  # another tool would say nothing about it
                found = []
            case "s":
                found = self._for_assembly(text)
            case "c":
                found = list(self._for_clang(extension, text))
            case "ll":
                found = self._for_ir(text)
            case "f90":
                openmp = "-fopenmp" if "!$omp" in text.lower() else ""
                found = [_join("flang", *self._flags(_FOR_CLANG), openmp, level) for level in self._levels]
            case "mlir":
                found = [_join("mlir-opt", *self._flags(r"--?(?:convert|canonicalize|test).*"))]
            case _:
                found = []
        return [f"{command} <source>" for command in dict.fromkeys(found)]

    def _for_clang(self, extension: str, text: str) -> Iterator[str]:
        named = self._flags(_FOR_CLANG)
        if self.complaint.warning:
            named.append(f"-W{self.complaint.warning}")
        if not any(flag.startswith("-m") for flag in named):
            named += [flag for word, flag in _EXTENSIONS.items() if self._says(rf"(?i)\b{word}\b", title=True)][:1]
        if self.complaint.accepts_invalid:  # what the front end lets through may stop the back end
            named.append("-fsyntax-only")
        is_c = extension in ("c", "i", "cl", "m", "h")
        driver, *others = self._drivers(extension, text, is_c=is_c)
        said = [flag for flag in named if flag.startswith(("-std", "--std"))]
        own = [flag for flag in named if flag not in said and flag not in driver.split()]
        standard, *standards = dict.fromkeys([*said, *self._standards(text, is_c=is_c)])
        level, *levels = self._levels
        languages = [(each, "" if each in _OTHER_LANGUAGE else standard, level, *own) for each in others]
        variants = [
            (driver, standard, level, *own),
            *((driver, standard, each, *own) for each in levels[:1]),
            *((driver, each, level, *own) for each in standards[:2]),
            *languages[:1],
            (driver, standard, level),
            *((driver, standard, each, *own) for each in levels[1:]),
            *languages[1:],
            (driver, standard, level, "-g -Wall", *own),
            *((driver, each, level, *own) for each in standards[2:]),
        ]
        yield from (_join(*variant) for variant in variants)

    def _drivers(self, extension: str, text: str, *, is_c: bool) -> list[str]:
        """With the flags that choose the language and the target."""
        driver, target = "clang" if is_c else "clang++", self._target
        said_hip = extension == "hip" or self._says(r"\bHIP\b|hipcc|amdgcn|gfx\d")
        if extension in ("cu", "hip") or (self._says(r"\b(?:CUDA|HIP)\b", title=True) and "omp " not in text):
            hip = "clang++ -x hip" if "hip_runtime.h" in text else "clang++ -x hip -include hip/hip_runtime.h"
            cuda = "clang++" if extension == "cu" else "clang++ -x cuda"
            return [hip, cuda] if said_hip else [cuda, hip]
        if extension == "cl":
            triples = [*(target or ())[:1], "amdgcn-amd-amdhsa", "nvptx64-nvidia-cuda"]
            return [f"clang -cl-std=CL2.0 -nogpulib --target={triple}" for triple in triples]
        if self._flags("-fopenmp(?:-simd)?") and not self._says("(?i)offload|gpu|device|nvptx|amdg|targets="):
            return [driver]
        if re.search(r"omp +(?:declare +)?target", text) or ("omp" in text and self._says("(?i)offload")):
            named = self.architecture and is_architecture(self.architecture) and vendor_of(self.architecture)
            is_amd = named == "amd" or (not named and self._says("(?i)amdg|mi[123]\\d\\d"))
            triples = [TRIPLES["amd" if is_amd else "nvidia"], "x86_64-pc-linux-gnu"]
            return [*(f"{driver} -fopenmp -fopenmp-targets={triple}" for triple in triples), f"{driver} -fopenmp"]
        if "pragma omp" in text:
            driver += " -fopenmp"
        crosses = (
            [f"{driver} --target={target[0]} -ffreestanding"] if target and not self._flags("--?target=.*") else []
        )
        other = _OTHER_LANGUAGE[is_c]
        return [*crosses, driver, other] if self._says_target_in_title else [driver, *crosses, other]

    def _standards(self, text: str, *, is_c: bool) -> list[str]:
        if is_c:
            return ["-std=c2x", ""] if self._says(r"\bC2[3xy]\b") else ["", "-std=c2x"]
        needed = next(name for name, sign in _STANDARDS.items() if re.search(sign, f"{text}\n{self._prose}"))
        return [f"-std={name}" for name in (needed, "c++20", "c++2b", "c++2c", "c++17", "c++11")]

    def _for_assembly(self, text: str) -> list[str]:
        triple, cpu = self._target or ("x86_64", "")
        if gpu := re.search(r"\bgfx(?:(\d\d?)|\d\w+)\b", self._prose.lower()):  # the title comes first
            cpu = _GENERATIONS.get(gpu[1], f"gfx{gpu[1]}00") if gpu[1] else gpu[0]
        action = "-disassemble" if re.match(r"\W*0x[\da-f]{2}\b", text) else "-show-encoding"
        flags = self._flags("--?m(?:attr|cpu)=.*")
        return [_join("llvm-mc", f"-triple={triple}", cpu and f"-mcpu={cpu}", *flags, action)]

    def _for_ir(self, text: str) -> list[str]:
        named, target = self._flags(_FOR_LLC), self._target
        has_triple = "target triple" in text or any(re.match("--?m(?:triple|arch)", flag) for flag in named)
        llc = ["llc", *named]
        if target and not has_triple:
            llc.append(f"-mtriple={target[0]}")
        gpu = self.architecture if self.architecture and is_architecture(self.architecture) else target and target[1]
        if gpu and not any("mcpu" in flag for flag in named):
            llc.append(f"-mcpu={gpu}")
        if self._says("(?i)global.?isel|gisel", title=True):
            llc.append("-global-isel")
        if self._says("Bad machine code"):
            llc.append("-verify-machineinstrs")
        levels = [level for level in self._stated_levels if level[2:] in "0123"]
        lowered = [_join(*llc, level) for level in (*levels, "", "-O0")]
        if gpu and gpu.startswith("gfx") and gpu != self.architecture:
            lowered += [_join(*llc).replace(gpu, other) for other in ("gfx90a", "gfx1100")]
        passes = self._flags("--?passes=.*") or [f"-passes={name}" for name in self._passes]
        optimized = [f"opt -S {each}" for each in (*passes, *self._stated_levels, "-O2", "-O3")]
        by_llc = self.tool == "llc" or (not passes and self.tool != "opt" and (target or self._says(_BACK_END)))
        return [*lowered, *optimized] if by_llc else [*optimized, *lowered]

    @cached_property
    def _passes(self) -> list[str]:
        text = f"{self.complaint.failure.pass_name if self.complaint.failure else ''} {self._prose}"
        places = {name: re.search(rf"(?i)\b(?:{said})(?:pass)?\b", text) for said, name in _PASSES.items()}
        return [name for _, name in sorted((found.start(), name) for name, found in places.items() if found)][:2]

    @cached_property
    def _target(self) -> tuple[str, str] | None:
        for text in (" ".join(self._flags("-march=.*")), self._title, self._everything):
            if found := next((each for said, each in _TARGETS.items() if re.search(said, text, re.IGNORECASE)), None):
                return found
        return None

    @property
    def _says_target_in_title(self) -> bool:
        return any(re.search(said, self._title, re.IGNORECASE) for said in _TARGETS)

    @cached_property
    def _levels(self) -> list[str]:
        is_about_code = (
            self.complaint.symptom in ("wrong-result", "missed-optimisation") and not self.complaint.is_vague
        )
        optimizes = (is_about_code and not self.complaint.accepts_invalid) or self._passes
        usual = ["-O2", "-O3", "-O1", "-Os", ""] if optimizes else ["", "-O2", "-O3"]
        return list(dict.fromkeys([*self._stated_levels, *usual]))

    @cached_property
    def _stated_levels(self) -> list[str]:
        said = ("".join(groups).split(",") for clause in self._failing_clauses for groups in _LEVEL.findall(clause))
        levels = dict.fromkeys(f"-O{level}" for levels in said for level in levels)
        return sorted(levels, key=lambda level: level == "-O0")

    def _flags(self, wanted: str) -> list[str]:
        said = (flag for clause in self._failing_clauses for flag in _FLAG.findall(clause))
        return [flag for flag in dict.fromkeys(said) if re.fullmatch(wanted, flag) and flag[:4] != "-Wno"][:8]

    @cached_property
    def _failing_clauses(self) -> list[str]:
        """All but those such as "it works with -O0"."""
        clauses = re.split(r"[.;,]\s|\n|\b(?:but|while|whereas)\b", self._prose.replace("`", " "))
        spared = r"(?i)\bwithout\b|work.?around|disabl|remov|\bgcc\b|msvc"
        return [c for c in clauses if _FLAG.search(c) or "O" in c if claim_in(c) != "good" and not re.search(spared, c)]

    def _says(self, pattern: str, *, title: bool = False) -> bool:
        return bool(re.search(pattern, self._title if title else self._everything))

    @cached_property
    def _title(self) -> str:
        return " ".join(passage.text for passage in self.passages if passage.place == "the title")

    @cached_property
    def _prose(self) -> str:
        text = "\n".join(passage.text for passage in self.passages if passage.kind == "prose")
        return re.sub(r"https?://\S+|`(?:cmake|ninja|make) [^`]*`|-D(?:CMAKE|LLVM)_\S+", "", text[:20_000])

    @cached_property
    def _everything(self) -> str:
        quoted = "\n".join(passage.text for passage in self.passages if passage.kind in ("output", "command"))
        return f"{self._prose}\n{re.sub(r'(?m)^ *#.*|Registered Targets(?s:.*)', '', quoted[:50_000])}"


def _join(*words: str) -> str:
    return " ".join(filter(None, dict.fromkeys(words)))
