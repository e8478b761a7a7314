"""Whether a few words say that something works or that it fails."""

import re
from typing import Literal

Claim = Literal["good", "bad"]

_GOOD = (
    r"work(?:s|ed|ing)?|fine|ok(?:ay)?|good|passe[sd]|correct(?:ly)?|succe(?:eds?|eded|ss(?:ful(?:ly)?)?)|compiles"
    r"|(?<=not |n't )(?:compile|build)|accept(?:s|ed)?|as expected|fixed|go(?:es)? away|disappears?|unaffected|cleanly"
    r"|properly|right(?! now)|used to|would (?:build|compile)|builds(?= (?:with|on|in)\b)"
)
_BAD = (
    r"fail\w*|crash\w*|broken?|breaks?|bad|wrong\w*|incorrect\w*|miscompil\w+|errors?|ICEs?|segfault\w*|assert(?:s|ion)"
    r"|hangs?|reject\w*|regress\w*|affect\w*|repro(?:duc(?:e[sd]?|ible)|s)?|problems?|issues?|bugs?|happen\w*|occur\w*"
    r"|complain\w*|slow\w*|trigger\w*|present|observed|seen?|worse"
    r"|unreachable|differences?|warn(?:s|ings?)|abort\w*|loops"
)
_CUE = re.compile(rf"\b(?:({_GOOD})|{_BAD})\b", re.IGNORECASE)
_NEGATION = re.compile(r"(?:\b(?:not|no|never|without|cannot|unable|neither|stopped)\b|n't)(?: +[\w-]+){0,2} *$", re.I)


def claim_in(words: str, near: int | None = None) -> Claim | None:
    """By the cue nearest to an offset, or else the last one. "Does not crash" is good."""
    words = words.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    offset = len(words) if near is None else near
    cue = min(
        _CUE.finditer(words), key=lambda cue: min(abs(cue.start() - offset), abs(cue.end() - offset)), default=None
    )
    if cue is None:
        return None
    negated = bool(_NEGATION.search(words[: cue.start()][-50:]))
    return "good" if bool(cue[1]) != negated else "bad"
