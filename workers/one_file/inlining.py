"""Preprocessed text with the project's own headers in it, and the system's included again."""

import re

_MARKER = re.compile(rb'# \d+ "(.*)"((?: \d)*)')
_INCLUDE = re.compile(rb"(#\s*include(?:_next)? [<\"].*[>\"]) /\* clang -E -dI \*/")


def with_system_includes(preprocessed: bytes) -> bytes:
    """From the output of -E -dI. Line markers say 1 on entering a file, 2 on leaving it, and 3 for the system's."""
    kept, is_systems, directive = list[bytes](), [False], None
    for line in preprocessed.splitlines():
        if marker := _MARKER.fullmatch(line):
            flags = marker[2].split()
            if b"1" in flags:
                is_built_in = marker[1].startswith(b"<")
                if b"3" in flags and directive:
                    kept.append(directive)
                is_systems.append(is_systems[-1] or is_built_in or b"3" in flags)
                directive = None
            elif b"2" in flags and len(is_systems) > 1:
                is_systems.pop()
        elif not is_systems[-1] and line.strip():
            include = _INCLUDE.fullmatch(line)
            directive = include[1] if include else None
            if not include:
                kept.append(line)
    return b"\n".join(kept) + b"\n"
