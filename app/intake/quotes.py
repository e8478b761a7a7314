"""What a report quotes as the wrong result: IR, assembly, or a program's output."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from app.criteria.code import functions, instructions
from app.intake.alive2 import as_llvm
from app.intake.checks import has_main
from app.intake.passages import Passage
from app.intake.printouts import Exhibit, find_exhibits
from app.intake.sources import Source
from app.model.spec import SymptomKind

QUOTED_IR = "quoted.ll"
_LONGEST = 4000
_FUNCTION = re.compile(r"(?m)^ *(define [^@\n]*@([\w.$]+).*\{ *\n(?:(?! *\}).*\n){1,100} *\})")
_BESIDE_FUNCTIONS = re.compile(r"(?m)^(?:declare [^@\n]*(@[\w.$]+)|([@%!][\w.$]+) =).*")
_NO_INSTRUCTION = re.compile(r"\s*(?:[.#;/]|$)|\S[^:\n]{0,200}:(?:\s|$)")
_INSTRUCTION = re.compile(r"[a-z][\w.]*(?:\s[^=]*)?")
_OPERANDS = re.compile(r"(?:%\w+|\b[a-z]{1,3}\d+|\b[er][a-z][xi]),|, ?(?:%\w+|[a-z]{1,3}\d+\b|[er][a-z][xi]\b)")
_OF_A_TOOL = re.compile(r"(?im)\b(?:error|warning|note): |version\b|^Stack dump|^\s*#\d")


class Quote(NamedTuple):
    symptom: dict[str, Any]
    module: Source | None = None
    """Quoted IR with all that it refers to, so that each toolchain's own parser can respell it."""

    @property
    def kind(self) -> SymptomKind:
        kind: SymptomKind = self.symptom["kind"]
        return kind


def find_quote(passages: Sequence[Passage], source: Source, *, is_called_wrong: bool) -> Quote | None:
    """`is_called_wrong`: otherwise a function named tgt may be what the reporter wishes for."""
    given = source.content.decode(errors="replace")
    exhibits = [each for each in find_exhibits(passages) if each.role != "expected"]
    if source.family == "ll" and (quote := _ir(exhibits, given, is_called_wrong)):
        return quote
    if source.family == "ll" and is_called_wrong and (line := _instruction_in_prose(passages, given)):
        return Quote({"kind": "wrong-code", "message": line})
    printed = [each for each in exhibits if each.role == "actual" and each.text.strip() != given.strip()]
    printed = [each for each in printed if not (_OF_A_TOOL.search(each.text) or each.is_foreign)]
    if len(printed) != 1 or len(printed[0].text) > _LONGEST:  # of several, nothing tells which is the wrong one
        return None
    if code := _instructions_in(printed[0].text):
        return Quote({"kind": "wrong-code", "message": "\n".join(code)}) if is_called_wrong else None
    if not has_main(source) or printed[0].is_source:
        return None
    expected = next((each.text for each in find_exhibits(passages) if each.role == "expected"), "")
    is_usable = expected.split() != printed[0].text.split() and len(expected) <= _LONGEST
    return Quote({"kind": "wrong-result", "output": printed[0].text, "expected": expected if is_usable else ""})


def _ir(exhibits: Sequence[Exhibit], given: str, is_called_wrong: bool) -> Quote | None:
    """The first function that stands for one of the input's, and differs from it."""
    inputs = {name: functions(body) for body, name in _FUNCTION.findall(given) if name != "tgt"}
    for text in (as_llvm(exhibit.text) for exhibit in exhibits):
        for body, name in _FUNCTION.findall(text):
            is_result = name in inputs or (name == "tgt" and is_called_wrong)
            if is_result and functions(body) not in inputs.values() and len(body) <= _LONGEST:
                beside = {found[1] or found[2]: found[0] for found in _BESIDE_FUNCTIONS.finditer(f"{given}\n{text}")}
                module = Source(QUOTED_IR, "\n".join([body, *beside.values(), ""]).encode(), "the quoted IR")
                return Quote({"kind": "wrong-code", "message": body}, module)
    return None


def _instruction_in_prose(passages: Sequence[Passage], given: str) -> str | None:
    """The only one that the sentences quote and the input lacks."""
    known, new = instructions(given) or (), []
    for passage in (each for each in passages if each.kind == "prose"):
        for found in re.finditer(r"`(%[\w.]+ = [^`\n]{1,300})`", passage.text[:20_000]):
            role = Exhibit(found[1], passage.text[: found.start()][-200:], "").role
            new += [(line, role) for line in instructions(f"define @f() {{\n  {found[1]}") or () if line not in known]
    return new[0][0] if len(new) == 1 and new[0][1] != "expected" else None


def _instructions_in(text: str) -> tuple[str, ...] | None:
    """A quote has lost its directives, and often its indentation."""
    lines = [line.strip()[:200] for line in text.split("\n") if not _NO_INSTRUCTION.match(line)]
    if len(lines) < 2 or not all(map(_INSTRUCTION.fullmatch, lines)) or not _OPERANDS.search(text):
        return None
    return instructions("\n\t".join(["\t.text", *lines]))
