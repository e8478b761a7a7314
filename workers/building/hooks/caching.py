"""Runs a command through ccache. Its record travels in the dependency file, which ccache keeps with the result."""

import os
import sys

from .records import Record, read, write

HOOKS = os.path.dirname(__file__)
MARK = b"\nculprit-record-"


def run(argv: list[str], env: dict[str, str]) -> int:
    code = os.waitstatus_to_exitcode(os.waitpid(os.posix_spawnp(argv[0], argv, os.environ | env), 0)[1])
    return 128 - code if code < 0 else code


def through_ccache(argv: list[str], depfile: str, on_a_miss: str, env: dict[str, str]) -> Record | None:
    """A hit counts only if nothing has appeared where the command once looked in vain."""
    del os.environ["CCACHE_NODIRECT"]
    # Depend mode makes misses cheap, and keeps precompiled headers right when a build goes from A to B and back.
    env = env | {"CCACHE_DEPEND": "1", "CCACHE_PREFIX": f"/bin/sh {HOOKS}/run.sh {on_a_miss}"}
    for again in ({}, {"CCACHE_RECACHE": "1"}):
        if code := run(["ccache", *argv], env | again):
            sys.exit(code)
        dependencies, _, packed = read(depfile).partition(MARK)
        write(depfile, dependencies)
        record = Record.unpack(bytes.fromhex(packed.decode()))
        if record and not any(map(os.path.exists, record.missing)):
            break
    return record
