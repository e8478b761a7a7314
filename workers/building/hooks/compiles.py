"""CMake's launcher for the compilers."""

import os
import sys

from .caching import HOOKS, run, through_ccache


def main(argv: list[str]) -> None:
    output, depfile = value_of("-o", argv), value_of("-MF", argv)
    if "CULPRIT_CANNOT_WATCH" in os.environ or not (output and depfile):
        # Then ccache runs the preprocessor each time, which finds the headers anew.
        prefix = f"/bin/sh {HOOKS}/run.sh compiling"
        sys.exit(run(["ccache", *argv], {"CCACHE_PREFIX": prefix}))
    if record := through_ccache(argv, depfile, "compiling", {}):
        record.outputs = [os.path.abspath(output)]
        record.hand_in()


def value_of(option: str, argv: list[str]) -> str:
    return argv[argv.index(option) + 1] if option in argv[:-1] else ""
