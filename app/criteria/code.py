"""Assembly and IR in a compiler's output, without what changes from version to version and means nothing."""

import re
from collections.abc import Sequence
from functools import lru_cache

_IS_IR = r"define [^@]*@.*\{\s*$"
_IS_ASSEMBLY = r"\s*\.(?:text|globl|section|visible|ident|p2align|func|entry)\b"
_BANNER = re.compile(r"\s*(?:\.ident\b|(?:\.asciz|\.string|!\d+ =)\s.*(?:clang|flang) version)")
_AMD_METADATA = re.compile(r"(?s)\.amdgpu_metadata.*?(?:\.end_amdgpu_metadata|$)")
_IR_NOISE = (
    (re.compile(r"\s;.*|,? ![\w.]+ !\d+|, align \d+| #\d+|\b(?:tail|noundef|nonnull) "), ""),
    (re.compile(r'%(?:[\w.$-]+|"[^"]*")'), "%"),
)
_ASSEMBLY_NOISE = ((re.compile(r"\s(?://|[#;@] ).*"), ""), (re.compile(r"(?:\.L|\$L__|\bL(?=BB))[\w$]+"), "label"))


def without_banners(output: str) -> str:
    return "\n".join(line for line in output.split("\n") if not _BANNER.match(line[:300]))


@lru_cache(maxsize=64)
def instructions(output: str) -> tuple[str, ...] | None:
    """Without labels, names of values, attributes, metadata and comments. None if the output is not code."""
    if _lines(_IS_IR, output):
        lines, noise = _lines(r" +(?:%\S+ = )?[a-z]", output), _IR_NOISE
    elif _lines(_IS_ASSEMBLY, output):
        lines = _lines(r"\t(?:@!?%\w+ )?[a-z][\w.:]*(?:[\s;]|$)", _AMD_METADATA.sub("", output))
        noise = _ASSEMBLY_NOISE
    else:
        return None
    for pattern, replacement in noise:
        lines = [pattern.sub(replacement, line[:2000]) for line in lines]
    return tuple(" ".join(line.split()) for line in lines)


def functions(output: str) -> list[tuple[str, ...]]:
    """The instructions of each function of IR, with its values numbered in the order of their first mention."""
    return [_numbered(body) for body in re.findall(r"(?ms)^ *define [^@\n]*@[^\n]*\{ *$.*?^ *\}", output)]


def _numbered(function: str) -> tuple[str, ...]:
    head, *lines = function.split("\n")
    numbers: dict[str, int] = {}
    noise, names = (pattern for pattern, _ in _IR_NOISE)

    def number(name: re.Match[str]) -> str:
        return f"%{numbers.setdefault(name[0], len(numbers))}"

    names.sub(number, head)
    kept = (noise.sub("", line[:2000]) for line in lines if re.match(r" +(?:%\S+ = )?[a-z]", line))
    return tuple(" ".join(names.sub(number, line).split()) for line in kept)


def holds_lines(lines: Sequence[str], wanted: Sequence[str]) -> bool:
    """In a row, whatever their spaces and the empty lines between them."""
    found, sought = (
        "\n".join(["", *(" ".join(line.split()) for line in each if line.strip()), ""]) for each in (lines, wanted)
    )
    return sought in found


def _lines(start: str, output: str) -> list[str]:
    return [*filter(re.compile(start).match, output.split("\n"))]
