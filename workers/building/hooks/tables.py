"""Runs TableGen through ccache, which takes it for a compiler, and an archive of its tables for the object."""

import marshal
import os
import shutil
import sys

from .caching import through_ccache
from .compiles import value_of
from .recording import escaped, run_recorded
from .records import read, write


def main(argv: list[str]) -> None:
    if stage := os.environ.get("CULPRIT_TABLE"):
        sys.exit(_make(stage))
    output, depfile = value_of("-o", argv), value_of("-d", argv)
    source = next(word for word in argv if word.endswith(".td"))

    # Some tables come as several files, so each is written into an empty folder.
    stage = os.path.abspath(f"{output}.stage")
    os.makedirs(f"{stage}/tables")
    moved = {output: f"{stage}/tables/{os.path.basename(output)}", depfile or output + ".d": f"{stage}/unused"}
    write(f"{stage}/command", os.fsencode("\0".join(moved.get(word, word) for word in argv)))
    as_a_compile = [argv[0], "-c", "-x", "c", source, "-MD", "-MF", f"{stage}/reads", "-o", f"{stage}/tables.o"]
    env = {"CULPRIT_TABLE": stage, "CCACHE_EXTRAFILES": f"{stage}/command", "CCACHE_STATSLOG": ""}
    record = through_ccache(as_a_compile, f"{stage}/reads", "tables", env)
    assert record
    for name, content in marshal.loads(read(f"{stage}/tables.o")).items():
        record.outputs.append(os.path.join(os.path.dirname(stage), name))
        write(record.outputs[-1], content)
    if depfile:
        write(depfile, os.fsencode(f"{escaped(output)}: {' '.join(map(escaped, record.files))}\n"))
    record.hand_in()
    shutil.rmtree(stage)


def _make(stage: str) -> int:
    """On a miss."""
    write(f"{stage}/reads", b"tables.o:")
    if code := run_recorded([os.fsdecode(read(f"{stage}/command")).split("\0")], f"{stage}/reads", own=stage):
        return code
    tables = {name: read(f"{stage}/tables/{name}") for name in os.listdir(f"{stage}/tables")}
    write(f"{stage}/tables.o", marshal.dumps(tables))
    return 0
