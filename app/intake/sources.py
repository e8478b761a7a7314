"""Gives the report's sources the names that its command expects."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from app.intake.alive2 import as_llvm
from app.intake.cleaning import INPUT
from app.intake.languages import CONFIGURATION, FILE_NAME, NAME_IN_COMMENT, family
from app.intake.passages import Passage
from app.intake.tone import claim_in
from app.model.patterns import per_line

_MOST_SOURCES = 100
_MOST_RIVALS = 3
_MARKUP_AT_END = re.compile(r"(?:`|\n[-=]{4,200})\Z")
_SWITCHED_OFF = re.compile(r"(?m)^#if (?:0\b|defined\(__CLANG_REWRITTEN).*\n.*")
_NAME_IN_PROSE = re.compile(rf"(?<![\w/.-])({FILE_NAME})(?![\w(]|\.\w)")


@dataclass(frozen=True)
class Source:
    name: str
    content: bytes
    origin: str
    named: bool = False
    """By the reporter."""
    language: str = ""
    passage: Passage | None = None

    @property
    def family(self) -> str | None:
        return family(self.name) or family(f"_.{self.language}")


def find_sources(passages: Sequence[Passage]) -> list[Source]:
    """Those that are said to work come last."""
    sources: list[Source] = []
    working: list[Source] = []
    has_source = any(passage.kind == "source" for passage in passages)
    for before, passage in zip([None, *passages], passages, strict=False):
        if (passage.kind == "source" or (passage.language and not has_source)) and len(sources) + len(
            working
        ) < _MOST_SOURCES:
            name = passage.name or _name_of(passage, before)
            content = f"{_MARKUP_AT_END.sub('', as_llvm(passage.text))}\n".encode()
            fallback = f"repro.{passage.language}"
            source = Source(name or fallback, content, passage.origin(), bool(name), passage.language, passage)
            (working if _is_said_to_work(before) else sources).append(source)
    is_contrasted = any(each.family == other.family for each in working for other in sources)
    return [*sources, *working] if is_contrasted else [*working, *sources]


def _is_said_to_work(before: Passage | None) -> bool:
    """Not where a sentence tells of both, as "GCC accepts this, and clang does not" does."""
    lead_in = before.text[-300:].rpartition("\n")[2] if before and before.kind == "prose" else ""
    claims = {claim_in(clause) for clause in re.split(r"[,;.]\s|\b(?:but|and|while)\b", lead_in)}
    return claims - {None} == {"good"} and not re.search(r"(?i)gcc|msvc|nvcc|\bnot\b|n't|should|clang.?\d", lead_in)


def match_sources(sources: Sequence[Source], inputs: Sequence[str], tool: str | None) -> dict[str, Source]:
    """For each of the command's inputs that the report holds, its source. With no inputs, INPUT gets the likeliest."""
    matched: dict[str, Source] = {}
    for name in inputs:
        if source := next((s for s in sources if s.named and PurePosixPath(s.name).name == name), None):
            matched[name] = source
    for name in inputs or [INPUT]:
        wanted = family(name) or (_family_for(tool) if name == INPUT else None)
        unused = [s for s in sources if s not in matched.values() and not _is_header(s.name) and s.family]
        fitting = [s for s in unused if s.family == wanted or (name == INPUT and not wanted and s.family != "s")]
        if name not in matched and fitting:
            source = fitting[0] if name == INPUT else min(fitting, key=lambda s: s.named)
            matched[name] = source if name == INPUT else replace(source, name=name)
            sources = [other for other in sources if other is not source]
    return matched


def rivals_of(chosen: Source, sources: Sequence[Source]) -> list[Source]:
    """Other whole programs of its kind, such as a reduced one, each under a name of its own."""
    alike = (s for s in sources if s.family == chosen.family and s.content != chosen.content and not _is_header(s.name))
    whole = [*filter(is_whole, alike)][:_MOST_RIVALS]
    return [replace(s, name=f"other{n}{PurePosixPath(s.name).suffix}") for n, s in enumerate(whole, 1)]


def is_whole(source: Source) -> bool:
    return source.family in ("s", "f90") or (source.content.count(b"\n") > 1 and b"}" in source.content)


def job_files(sources: Sequence[Source], matched: Sequence[Source]) -> dict[str, Source]:
    """The matched sources, those that they may include, and the tools' configuration."""
    others = [s for s in sources if s.named and matched and (_is_header(s.name) or re.fullmatch(CONFIGURATION, s.name))]
    return {source.name: source for source in [*reversed(others), *matched]}


def absent_headers(files: dict[str, Source]) -> list[str]:
    """Of sources in the report's own text. In a preprocessed file, the #include lines are switched off."""
    texts = [_SWITCHED_OFF.sub("", source.passage.text) for source in files.values() if source.passage]
    wanted = [name for text in texts for name in per_line(r'^\s*#\s*include\s*"([^"]+)"').findall(text)]
    system = r"(std\w+|omp|math|string|assert|hip/.*|cuda\w*)\.h"
    return [
        name for name in dict.fromkeys(wanted) if "." in name and name not in files and not re.fullmatch(system, name)
    ]


def _name_of(source: Passage, before: Passage | None) -> str:
    names = [found[1]] if (found := NAME_IN_COMMENT.fullmatch(source.text.partition("\n")[0][:200])) else []
    if before and before.kind == "prose":
        names += _NAME_IN_PROSE.findall(before.text.rpartition("\n")[2][-200:])[::-1]
    return next((name for name in names if family(name) == family(f"_.{source.language}")), "")


def _family_for(tool: str | None) -> str | None:
    return {
        "clang-format": "c",
        "opt": "ll",
        "lli": "ll",
        "flang": "f90",
        "flang-new": "f90",
        "mlir-opt": "mlir",
        "llvm-mc": "s",
    }.get(tool or "")


def _is_header(name: str) -> bool:
    return name.endswith((".h", ".hh", ".hpp", ".cuh", ".inc"))
