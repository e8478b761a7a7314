"""Stops a program that a toolchain lacks from being taken, silently, from the system, and notes the attempt."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

from app.model.builds.tools import LLVM_PROGRAM, TOOLS
from workers.packages.host import write_scripts
from workers.run.files import read_untrusted
from workers.run.sandbox import SYSTEM_PATH, Sandbox

_NOTE = ".missing"
# A sanitizer's or LLVM's crash handler looks for a symbolizer unasked, and only to print its stack.
_GUARD = """#!/bin/sh
case "${0##*/} $*" in
  "llvm-symbolizer "*inlines\\ --default-arch=* | "llvm-symbolizer --functions=linkage --inlining --demangle")
    exec "$LLVM_SYMBOLIZER_PATH" "$@"
esac
echo "${0##*/}" > "${CULPRIT_MISSING:-/dev/null}"
echo "${0##*/}: command not found in this toolchain; name it under 'tools' in the job's [build]" >&2
exit 127
"""


@cache
def llvm_programs() -> frozenset[str]:
    """Those that Culprit knows, and all that the system has."""
    installed = (path.name for folder in SYSTEM_PATH for path in Path(folder).glob("*"))
    return frozenset({*TOOLS, *filter(LLVM_PROGRAM.fullmatch, installed)})


def attach(sandbox: Sandbox, folder: Path, programs: Collection[str]) -> None:
    """After the toolchain's own programs on PATH, and before the system's."""
    if not (guards := folder / "guards").exists():
        write_scripts(guards, {".guard": _GUARD})
        for name in programs:
            (guards / name).symlink_to(".guard")
    if temporary := sandbox.env.get("TMPDIR"):
        sandbox.env["CULPRIT_MISSING"] = f"{temporary}/{_NOTE}"
    sandbox.extend("PATH", sandbox.mount(guards, "guards"))


def take_missing(folder: Path) -> str | None:
    """The program that the last step missed."""
    name = read_untrusted(note := folder / "tmp" / _NOTE, 100).strip()
    with suppress(OSError):
        note.unlink()
    return name if name.isprintable() and name else None
