"""Reports about clang-format and llvm-mc. Their input may be any fragment, and their fault lies in what they print."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from app.intake.passages import Passage, first_match
from app.intake.printouts import Exhibit, find_exhibits
from app.intake.sources import Source
from app.intake.symptoms import Complaint, literal

_ABOUT = {
    "clang-format": r"(?i)clang.format",
    "llvm-mc": r"(?i)\[MC\]|llvm-mc|(?:dis)?assembler|disassembl|asm.?parser",
}
_STYLE = re.compile(r"(?:(?:---|\.\.\.|#.*|[A-Z]\w+: ?.*|\s+\S.*|)(?:\n|$))+")
_STYLE_KEY = re.compile(r"(?m)^(?:BasedOnStyle|Language|[A-Z][a-z]+[A-Z]\w+):")
_DIAGNOSTIC = re.compile(r"(?i)\b(?:error|warning): |^errors?\W*$|Assertion .* failed|Stack dump:")
_MOST_LINES = 10
_FEW_LINES = 3


class Filtering(NamedTuple):
    tool: str
    sources: list[Source]
    wrong: list[str]
    """Patterns for the lines that it should not print."""
    right: list[str]
    origin: str

    def complaint(self, worded: Complaint) -> Complaint:
        if not self.wrong or worded.symptom in ("crash", "assertion", "hang"):
            return worded
        wrong, right = "|".join(self.wrong), "|".join(self.right)
        return Complaint("wrong-result", self.origin, pattern=wrong, is_printed=True, right_pattern=right or None)


def read_filtering(passages: Sequence[Passage], sources: Sequence[Source]) -> Filtering | None:
    titles = [passage for passage in passages if passage.place == "the title" or passage.kind == "command"]
    tool = next((tool for tool, words in _ABOUT.items() if first_match(words, titles)), None)
    exhibits = find_exhibits(passages)
    if tool == "clang-format":
        return _formatting(exhibits, sources, passages)
    is_compiled = any(source.family in ("ll", "mir") or b"asm" in source.content for source in sources)
    return _assembling(exhibits) if tool and not is_compiled else None


def _formatting(
    exhibits: Sequence[Exhibit], sources: Sequence[Source], passages: Sequence[Passage]
) -> Filtering | None:
    styles = [each for each in exhibits if _STYLE_KEY.search(each.text) and _STYLE.fullmatch(each.text[:4000])]
    code = [each for each in exhibits if each not in styles and not re.match(r".*clang-format version", each.text)]
    if not code:
        return None
    expected = next((each for each in code if each.role == "expected"), None)
    given = expected if expected and code[0].role == "actual" else code[0]
    named = next((each for each in sources if each.named and each.content == f"{given.text}\n".encode()), None)
    files = [named or _source("repro.cpp", given), *(_source(".clang-format", each) for each in styles[:1])]
    printed = [each for each in code if each not in (given, expected)]
    printed = [each for each in printed if each.role == "actual"] or printed[:1]
    fine = (expected or given).text.split("\n")
    lines = [line for each in printed for line in each.text.split("\n") if line.strip() and line not in fine]
    wrong = [f"^{literal(line)}$" if len(line) <= 200 else f"^{literal(line[:200])}" for line in dict.fromkeys(lines)]
    if not expected and len(wrong) > _FEW_LINES:  # the input was never formatted, so most of these are right
        quoted = re.findall(r"`([^`\n]{3,80})`", "\n".join(each.text for each in passages if each.kind == "prose"))
        wrong = [literal(text) for text in quoted if text in printed[0].text and text not in given.text]
    return Filtering("clang-format", files, wrong[:_MOST_LINES], [], (printed or code)[0].origin)


def _assembling(exhibits: Sequence[Exhibit]) -> Filtering | None:
    results = {each.role: each for each in reversed(exhibits[1:]) if re.match(r"(?i)\W*(exp|act)", each.lead_in)}
    inputs = [each for each in exhibits if each not in results.values() and not _DIAGNOSTIC.search(each.text)]
    if not inputs:
        return None
    actual, expected = results.get("actual"), results.get("expected")
    wrong, right = (
        [*map(_loosely, each.text.split("\n")[:_MOST_LINES])] if each else [] for each in (actual, expected)
    )
    files = [_source("repro.s", each) for each in inputs[:_FEW_LINES]]
    return Filtering(
        "llvm-mc", files, [p for p in wrong if p and p not in right], [*filter(None, right)], files[0].origin
    )


def _loosely(line: str) -> str:
    """Without its place, its comment and the width of its spaces. An echo of the input in an error does not match."""
    if re.fullmatch(r"(?i)\s*(?:an? )?errors?\W*", line):
        return "error: "
    if found := re.search(r"(?:error|warning): .*", line[:300]):
        return literal(found[0].strip())
    words = re.split(r"\s(?://|[;#@] )", line[:300])[0].split()
    return r"^\t" + r"\s+".join(map(literal, words)) + r"(?:\s|$)" if words else ""


def _source(name: str, exhibit: Exhibit) -> Source:
    return Source(name, f"{exhibit.text}\n".encode(), exhibit.origin, named=name.startswith("."))
