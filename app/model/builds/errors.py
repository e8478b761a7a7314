"""Why a build failed, read from its log."""

import re
from functools import lru_cache
from typing import NamedTuple, Self

from app.model.patterns import per_line
from app.model.wording import generalize

# The likeliest to name the cause come first.
_ERRORS = (
    r"^.*\berror(?:: | near ).*",
    r"^CMake Error.*",
    r"(?i)^.*(?:error|not found|no such file|cannot|denied).*",
)
_NOT_A_CAUSE = re.compile(r"^(?:FAILED: |ninja: build stopped|\[\d+/\d+\] |cd /|: && ).*\n?", re.MULTILINE)
_SOURCE_LINE = re.compile(r"[\w+-](?:\.\w+):(?: line )?\d+\b")
_SURROUNDINGS = re.compile(r"(?i)not found|no such file|could not find|input/output|cannot (?:open|read|write)|denied")
_SANDBOX = re.compile(r"/culprit/(?:src|build)/")


class BuildError(NamedTuple):
    line: str
    """The first error."""
    signature: str
    """The same, without paths and numbers."""
    log: str

    @classmethod
    @lru_cache(maxsize=1024)
    def read(cls, log: str) -> Self:
        text = _NOT_A_CAUSE.sub("", log)
        found = next(filter(None, (per_line(pattern).search(text) for pattern in _ERRORS)), None)
        line = found[0] if found else text.strip().rpartition("\n")[2] or "it printed no error"
        if found and line.startswith("CMake Error") and line.endswith(":"):  # the message follows
            line += " " + text[found.end() :].strip().partition("\n")[0]
        line = _SANDBOX.sub("", line).strip()[:300]
        return cls(line, generalize(line), log)

    @property
    def is_in_source(self) -> bool:
        """It points at a line, and not at something that the machine may have lacked."""
        return bool(_SOURCE_LINE.search(self.line)) and not _SURROUNDINGS.search(self.line)
