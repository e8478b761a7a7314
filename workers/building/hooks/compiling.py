"""A compile that ccache does not hold."""

import sys

from .compiles import value_of
from .recording import run_recorded


def main(argv: list[str]) -> None:
    attempts = [argv]
    if "-include-pch" in argv:  # a header that a file never asked for can break it
        attempts = [["/bin/sh", "-c", 'exec "$@" 2>/dev/null', "sh", *argv], _without_precompiled_header(argv)]
    sys.exit(run_recorded(attempts, value_of("-MF", argv), own=value_of("-o", argv)))


def _without_precompiled_header(argv: list[str]) -> list[str]:
    plain = []
    while argv:
        if argv[:2] in (["-Xclang", "-include"], ["-Xclang", "-include-pch"]):
            argv = argv[4:]
        else:
            plain.append(argv[0])
            argv = argv[1:]
    return plain
