"""The node's own LLVM, as a toolchain."""

from dataclasses import replace

from workers.packages.host import Host
from workers.run.toolchain import Toolchain


def own_toolchain(host: Host) -> Toolchain:
    return Toolchain(host.prefix, is_llvm=True, mount_at="host", library_folders=())


def with_sanitizers(host: Host, checks: str, *flags: str) -> Toolchain:
    """Its clang compiles everything unoptimised and checked, whatever the command says."""
    added = (f"-fsanitize={checks}", "-fno-sanitize-recover=all", "-gline-tables-only", *flags)
    edits = " ".join(["#", "O0", "x-w", *(f"+{flag}" for flag in added)])  # the driver applies them to each command
    return replace(own_toolchain(host), env={"CCC_OVERRIDE_OPTIONS": edits, "ASAN_OPTIONS": "detect_leaks=0"})
