"""Tells source code from other text, and one of LLVM's input languages from another."""

import re
from pathlib import PurePosixPath

from app.model.patterns import per_line

# A language is known by its usual extension. Files of one family can stand in for each other.
_FAMILIES = {
    "c": "c i cc cp cpp cxx c++ cppm ixx ii h hh hpp cu cui cuh hip hipi cl m mm hlsl",
    "f90": "f for f90 f95 f03 f08 cuf",
    "ll": "ll bc",
    "mir": "mir",
    "mlir": "mlir fir",
    "s": "s asm",
    "td": "td",
}
_FAMILY_OF = {extension: family for family, extensions in _FAMILIES.items() for extension in extensions.split()}
_FENCE_LABELS = {"c++": "cpp", "cxx": "cpp", "cc": "cpp", "cuda": "cu", "objc": "m", "opencl": "cl"}
_SIGNS = {
    "mir": r"^\s*body: +\|",
    "mlir": r"^\s*(\"?(func|llvm|gpu|tt|spirv)\.func\b|func @|module( @\S+)?( attributes .*)? \{|\"builtin\.module\")",
    "ll": r"^\s*(define .*@.*\(|@\S+ = .*\b(global|constant) )",
    "f90": r"(?i)^\s*end *(program|module|subroutine|function|$)",
    "s": r"^\s*\.(text|globl|section|p2align)\b|^\s+(mov\w*|ret\w?|push\w?|ldr|addi|[sv]_\w+)(\s+[^=(;]*)?$",
    "c": r"^\s*#\s*(include|define|pragma)\b|[;{}]\s*(//.*|/\*.*)?$",
}
_DIALECTS = {
    "hip": r"hip_runtime|__hip_|\bhip[A-Z]\w+\(",
    "cu": r"__global__|__device__|__host__|__managed__|__attribute__\(\((global|device)\)\)",
    "cl": r"\b(__)?kernel\s+void\b|\bget_global_id\(",
    "cppm": r"^\s*export module\b",
    "cpp": r"\b(template|namespace|class|constexpr|using|operator|virtual|decltype|nullptr|auto|this|noexcept|friend"
    r"|concept|requires|consteval|co_\w+|\w+_cast|throw)\b|\w::|#include <\w+>|\] ?(\(\)|mutable|\{ ?return)"
    r"|\b(public|private|protected):|~\w+\(\)|\bnew \w|(int|char|const) ?& ?\w|extern \"C\"",
}
_FRAGMENT = r"^\s*(\.\.\.|…|\[\.\.\.\]|<snip>)\s*$|^@@ .* @@"
_STATEMENT = re.compile(
    r"\s*(?:(?:if|for|while|return|switch|else|case|#pragma omp (?:target|parallel))\b"
    r"|[{}]|[\w.>\[\]-]{1,80} ?[-+|&]?= )"
)

FILE_NAME = rf"[\w+][\w.+-]{{0,100}}\.(?i:{'|'.join(map(re.escape, sorted(_FAMILY_OF, key=len, reverse=True)))})"
CONFIGURATION = r"\.clang-(?:format|tidy)|[\w-]+\.(?:cfg|ld|lds|modulemap|rsp|def|yaml|json|proftext)"
NAME_IN_COMMENT = re.compile(rf"\s*(?://|/\*|;|!)[-\s=*$%]*(?:(?i:file(?:name)?:?|cat) +)?({FILE_NAME})[-\s=*/:]*")
# How unfenced source begins.
FIRST_LINE = re.compile(
    r"\s*(?:#\s*(?:include ?[<\"]|(?:define|pragma|ifn?def) )|(?://|;|!) ?(?:RUN:|\w+\.\w+$)"
    r"|; ModuleID|source_filename ="
    r"|target (?:triple|datalayout) =|(?:define|declare) [^@]*@|[@%][\w.]+ = (?:type|\w.*\b(?:global|constant)) "
    r"|template ?<|export module |(?i:program|module|subroutine) \w+ ?(?:\(.*\))?$|func\.func |module \{"
    r"|(?:struct|class|union|enum|namespace) \w+$"
    r"|(?:struct|class|union|enum|namespace|typedef|using|extern|static|const|constexpr|inline|volatile|unsigned|signed"
    r"|void|int|char|short|long|float|double|bool|auto|\w+_t|__\w+)\b.*[;{)]$)"
)


def family(name: str) -> str | None:
    return _FAMILY_OF.get(PurePosixPath(name).suffix[1:].lower())


def language_of(text: str, label: str = "") -> str | None:
    """The extension that suits the text. None for anything but source, and for a fragment of it."""
    label = _FENCE_LABELS.get(label, label)
    language = next((language for language, sign in _SIGNS.items() if per_line(sign).search(text)), None)
    if label in ("diff", "patch", "cmake", "python", "rust", "json", "yaml", "zig", "swift") and language != "mir":
        return None
    if per_line(_FRAGMENT).search(text):
        return None
    if language != "c":
        return language
    if _STATEMENT.match(text) or per_line(r"^\s*%[\w.]+ = ").search(text):
        return None
    if _FAMILY_OF.get(label) == "c" and label not in ("c", "cpp", "h"):
        return label
    code = re.sub(r'//.*|#pragma .*|/\*(?s:.{0,5000}?)\*/|"(?!C")[^"\n]*"', "", text[:200_000])
    dialect = next((dialect for dialect, sign in _DIALECTS.items() if per_line(sign).search(code)), None)
    return dialect or ("cpp" if label == "cpp" else "c")
