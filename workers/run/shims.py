"""One script stands in for each of LLVM's tools in a sandbox.

It notes the call, and never lets the system's copy take the place of a tool that the toolchain lacks. It hands the
call to a script of the same name in $CULPRIT_VIA, if there is one: that is how passes are counted.
"""

import shlex
from collections.abc import Collection
from functools import cache
from pathlib import Path

from app.model.builds.tools import LLVM_PROGRAM, TOOLS
from workers.packages.host import write_scripts
from workers.run.sandbox import SYSTEM_PATH, Sandbox

NOTES = "calls"
_SHIM = r"""
name=${0##*/} input=
# A sanitizer's or LLVM's crash handler looks for a symbolizer unasked, and only to print its stack.
case "$name $*" in
  "llvm-symbolizer "*inlines\ --default-arch=* | "llvm-symbolizer --functions=linkage --inlining --demangle")
    exec "$LLVM_SYMBOLIZER_PATH" "$@"
esac
[[ -f /proc/$$/fd/0 ]] && input=$(readlink /proc/$$/fd/0)
[[ $notes ]] && printf '%s\0' "$CULPRIT_PROBE" "$PWD" "$input" "$name" "$@" > "$notes/$$.$RANDOM.call"
if [[ ! -e $real/$name ]]; then
  [[ $CULPRIT_PROBE ]] || echo "$name: command not found in this toolchain" >&2
  exit 127
fi
[[ $name = not ]] && exec "$real/not" "$@"
[[ $name = lli || $name = mlir*runner ]] || unset LD_DEBUG
# A package's own flags are for the usual driver, and HLSL's refuses them.
[[ $* = *--driver-mode=dxc* ]] && export CLANG_NO_DEFAULT_CONFIG=1
PATH=$real:$PATH
[[ $CULPRIT_VIA && -x $CULPRIT_VIA/$name ]] && exec "$CULPRIT_VIA/$name" "$@"
exec "$name" "$@"
"""
_BESIDE_BIN = ("include", "lib", "libexec", "share")


@cache
def llvm_programs() -> frozenset[str]:
    """Those that Culprit knows, and all that the system has."""
    installed = (path.name for folder in SYSTEM_PATH for path in Path(folder).glob("*"))
    return frozenset({*TOOLS, *filter(LLVM_PROGRAM.fullmatch, installed)})


def attach(sandbox: Sandbox, scratch: Path, prefix: str, programs: Collection[str], *, records: bool) -> str:
    """`prefix` holds the toolchain's bin folder, as the sandbox sees it. Returns the folder of the shims there."""
    (scratch / NOTES).mkdir(exist_ok=True)
    notes = sandbox.mount(scratch / NOTES, NOTES, writable=True) if records else ""
    if not (top := scratch / "tools").exists():
        script = f"#!/bin/bash\nreal={shlex.quote(prefix)}/bin notes={shlex.quote(notes)}{_SHIM}"
        write_scripts(top, {"bin/.shim": script})
        for name in programs:
            (top / "bin" / name).symlink_to(".shim")
        for name in _BESIDE_BIN:  # for scripts that find the toolchain by `which clang`
            (top / name).symlink_to(f"{prefix}/{name}")
    return f"{sandbox.mount(top, 'tools')}/bin"
