"""Messages, without what does not matter in them."""

import re
from collections.abc import Sequence

_VOLATILE = (
    (re.compile(r" # D:\d| \[-W[\w,=+-]+\]"), ""),
    (re.compile(r"(?<![\w.+/-])[\w.+-]*/[\w.+/-]+"), "<path>"),
    (re.compile(r"(?<=__omp_offloading)_[0-9a-f]+_[0-9a-f]+"), ""),  # the source file's device and inode
    (re.compile(r"-[0-9a-f]{6,8}\b"), ""),  # the random part of a temporary file's name
    (re.compile(r"\b(0x[0-9a-fA-F]+|t\d+|[0-9a-f]{12,40}|\d+(\.\d+)*)\b"), "N"),
)


def generalize(text: str) -> str:
    """Without paths, numbers, addresses and temporary names."""
    for pattern, replacement in _VOLATILE:
        text = pattern.sub(replacement, text)
    return " ".join(text.split())


def pattern_for(text: str) -> str:
    """Matches the text whatever those parts are."""
    for pattern, _ in _VOLATILE:
        text = pattern.sub("\0", text)
    return ".*".join(r"\s+".join(map(re.escape, part.split())) for part in text.strip("\0").split("\0"))


def first_few(names: Sequence[str], limit: int = 3, separator: str = ", ") -> str:
    """As in "a, b, c and 2 more"."""
    return separator.join(names[:limit]) + (f" and {len(names) - limit} more" if names[limit:] else "")


def shorten(text: str, limit: int) -> str:
    """After a word where that loses little, and always with a mark."""
    if len(text) <= limit:
        return text
    start = text[: limit - 1]
    whole_words = start.rpartition(" ")[0]
    return f"{whole_words} …" if len(whole_words) > limit * 3 // 4 else f"{start}…"
