"""Regular expressions on strangers' text. RE2 runs in linear time, so no pattern or output can hang it."""

import re
from functools import lru_cache
from typing import cast

import re2

_OPTIONS = re2.Options()
_OPTIONS.log_errors = False
_OPTIONS.never_nl = True


@lru_cache(maxsize=512)
def per_line(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches within single lines."""
    try:
        return cast(re.Pattern[str], re2.compile(f"(?m){pattern}", _OPTIONS))
    except re2.error as error:
        reason = error.args[0].decode().replace("(?m)", "")
        raise ValueError(f"{pattern!r} is not a valid pattern ({reason}); put \\ before special characters") from None
