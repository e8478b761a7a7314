"""Cuts long output for storage, keeping the lines that a verdict could depend on."""

import hashlib
import re
from collections.abc import Sequence
from itertools import islice

from app.criteria.reading import KEY_LINES, TELLING_LINES
from app.criteria.suites import NO_TESTS, RESULT_LINES
from app.model.patterns import per_line

_END_CHARACTERS = 24_000
_MATCHES_PER_PATTERN = 20
_MOST_TESTS = 20_000
_CONTEXT_CHARACTERS = 1000
_LINES_BEFORE, _LINES_AFTER = 2, 3
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")


def condense(output: str, patterns: Sequence[str]) -> str:
    output = _COLOUR.sub("", output).replace("\r\n", "\n").replace("\0", "\ufffd")
    if "# executed command: " in output:  # lit quotes what each command printed
        output = re.sub(r"(?m)^# \| ", "", output)
    if len(output) <= 3 * _END_CHARACTERS:
        return output
    spans = {(0, _END_CHARACTERS), (len(output) - _END_CHARACTERS, len(output))}
    for pattern in (*patterns, *TELLING_LINES, NO_TESTS, "^# TOTAL: "):
        found = [match.span() for match in islice(per_line(pattern).finditer(output), _MATCHES_PER_PATTERN)]
        # UNREACHABLE and the verifier give their reasons in the lines above.
        spans |= {*found, *((max(start - 4 * _CONTEXT_CHARACTERS, 0), start) for start, _ in found[:1])}
    for pattern in RESULT_LINES:
        spans |= {match.span() for match in islice(per_line(pattern).finditer(output), _MOST_TESTS)}
    pieces, done = [], 0
    for start, end in sorted(_whole_lines(output, *span) for span in spans):
        if start > done:
            # The checksum lets two outputs that differ only here be told apart.
            checksum = hashlib.sha256(output[done:start].encode()).hexdigest()[:16]
            pieces.append(f"\n[{start - done} characters cut, checksum {checksum}]\n")
        pieces.append(output[max(start, done) : end])
        done = max(done, end)
    return "".join(pieces)


def excerpt(output: str, count: int) -> list[str]:
    """That many lines around the failure, or else the last ones. A build or a suite prints much before it."""
    output = output.strip()
    lines = output.split("\n") if output else []
    found = next(filter(None, (per_line(pattern).search(output) for pattern in KEY_LINES)), None)
    key = output.count("\n", 0, found.end()) if found else len(lines)
    start = 0 if key < count - _LINES_AFTER else max(min(key - _LINES_BEFORE, len(lines) - count), 0)
    before = [f"({start} lines before)"] if start else []
    after = [f"({rest} more lines)"] if (rest := len(lines) - start - count) > 0 else []
    return [*before, *lines[start : start + count], *after]


def _whole_lines(output: str, start: int, end: int) -> tuple[int, int]:
    end = min(end, start + _END_CHARACTERS)
    line_end = output.find("\n", end)
    return (
        max(output.rfind("\n", 0, start) + 1, start - _CONTEXT_CHARACTERS),
        min(line_end + 1 if line_end >= 0 else len(output), end + _CONTEXT_CHARACTERS),
    )
