"""The blocks that a report shows as what a tool prints, or should print."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from app.intake.passages import Passage
from app.intake.tone import claim_in

Role = Literal["expected", "actual"]

_EXPECTED = r"(?i)\b(?:expect\w*|should|want\w*|desired|instead of|(?<!not )correct(?:ly)?|prefer\w*)\b"
_ACTUAL = (
    r"(?i)\b(?:actual\w*|becomes?|produce[sd]?|results?|get|got|gives?|gave|outputs?|current\w*|observed|instead"
    r"|(?:to|into|as)\W*$)"
)
_INDENTED = re.compile(r"(?m)^(\S.{0,400}:)\n\n((?:(?:  |\t).*(?:\n|$))+)")
_INSTRUCTION = re.compile(r"(?m)^[ \t]+([a-z][\w.]*)(?:[ \t;].*)?$")
_INTEL_OPERAND = re.compile(r"(?<![%\w])(?:[er](?:[abcd]x|[sd]i|[sb]p)|[xyz]mm\d+)\b")
_FEWEST_INSTRUCTIONS = 3
_MOST_EXHIBITS = 50


class Exhibit(NamedTuple):
    text: str
    lead_in: str
    origin: str
    is_source: bool = False
    is_foreign: bool = False
    """Another compiler, or its program, has printed it."""

    @property
    def role(self) -> Role | None:
        if re.search(_EXPECTED, self.lead_in[-80:]):
            return "expected"
        return "actual" if re.search(_ACTUAL, self.lead_in) or claim_in(self.lead_in) == "bad" else None


class Listing(NamedTuple):
    """The longest assembly that a report quotes, which is the code that it complains of."""

    opcodes: tuple[str, ...]
    excess: int
    """Over the shortest."""
    is_intel: bool


def find_exhibits(passages: Sequence[Passage]) -> list[Exhibit]:
    return [*_exhibits(passages[: 4 * _MOST_EXHIBITS])][:_MOST_EXHIBITS]


def _exhibits(passages: Sequence[Passage]) -> Iterator[Exhibit]:
    lead_in = ""
    for before, passage in zip([None, *passages], passages, strict=False):
        text = passage.text[:20_000]
        if passage.kind == "prose":
            for block in _INDENTED.finditer(text):
                yield Exhibit(textwrap.dedent(block[2]).rstrip(), block[1], passage.origin(block.start(2)))
            lead_in = "" if passage.place == "the title" else passage.text[-400:].rpartition("\n\n")[2]
        elif passage.kind == "command":
            lead_in = "" if passage.text.startswith("cat ") else "output"
        else:
            is_foreign = bool(before and introduces_other_compiler(before))
            yield Exhibit(text, lead_in, passage.origin(), passage.kind == "source", is_foreign)
            lead_in = ""


def find_listing(passages: Sequence[Passage]) -> Listing | None:
    texts = [each.text[:20_000] for each in passages if each.kind == "output" or each.language == "s"]
    listings = {text: _INSTRUCTION.findall(text) for text in texts if re.match(r"[^\s:][^\n]*:.*\n[ \t]", text)}
    longest = max(listings, key=lambda text: len(listings[text]), default=None)
    if longest is None or len(opcodes := listings[longest]) < _FEWEST_INSTRUCTIONS:
        return None
    shortest = min(filter(None, map(len, listings.values())))
    return Listing(tuple(opcodes[:200]), max(len(opcodes) - shortest, 1), bool(_INTEL_OPERAND.search(longest)))


def introduces_other_compiler(passage: Passage) -> bool:
    words = passage.text[-200:].rpartition("\n")[2].lower()
    is_other = re.search(r"\b(?:gcc|g\+\+|msvc|nvcc|edg|gfortran)(?!\w)", words) and not re.search(
        "[cf]lang|llvm|godbolt", words
    )
    return bool(is_other) and (passage.kind == "command" or words.endswith(":"))


def heads_the_expected(passage: Passage) -> bool:
    heading = passage.text[-200:].rpartition("\n")[2]
    return passage.kind == "prose" and len(heading) < 40 and bool(re.match(r"(?i)\W*expected\b", heading))
