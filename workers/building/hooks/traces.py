"""Reads what watch.sh wrote: every path that a command looked at, whether or not it was there."""

import codecs
import os
import re

OPENED, MEASURED, SOUGHT = "o", "m", "s"
"""What a command may have learned of a path: all that it holds, a file's size too, or only whether it is there."""
Lookup = tuple[str, str]

_CALL = re.compile(r'(\w+)\((?:\w+<([^>]*)>(?:, )?)?(?:"((?:[^"\\]|\\.)*)")?.*\) += (-?\d+)(?:<([^>]*)>)?')
_SEEKING = ("access", "faccessat", "chdir", "mkdir", "readlink", "symlink")
_SPAWNS = ("clone", "clone3", "fork", "vfork")


def read_lookups(folder: str, cwd: str, *, first_needs_no_sizes: bool = False) -> set[Lookup]:
    """`cwd` is where the command started. CMake measures every source, and uses only that it is a file."""
    calls = {name.rpartition(".")[2]: _calls(f"{folder}/{name}") for name in os.listdir(folder)}
    children = {result for own in calls.values() for name, _, _, result, _ in own if name in _SPAWNS}
    lookups: set[Lookup] = set()
    waiting = [(process, cwd) for process in calls.keys() - children]
    while waiting:
        process, cwd = waiting.pop()
        measured = SOUGHT if first_needs_no_sizes and process not in children else MEASURED
        for name, beside, given, result, opened in calls.pop(process, ()):
            path = os.path.join(_unescaped(beside) or cwd, _unescaped(given))
            if name in _SPAWNS:
                waiting.append((result, cwd))
            elif name.endswith("chdir") and result == "0":
                cwd = path
            if not given:
                continue
            if "stat" in name:
                lookups.add((measured, path))
            elif name.startswith(_SEEKING):
                lookups.add((SOUGHT, path))
            else:
                lookups |= {(OPENED, path), (OPENED, _unescaped(opened) or path)}
    return lookups


def _calls(trace: str) -> list[tuple[str, ...]]:
    with open(trace) as lines:
        return [call.groups("") for line in lines if "O_WRONLY" not in line and (call := _CALL.match(line))]


def _unescaped(text: str) -> str:
    return os.fsdecode(codecs.decode(text, "unicode_escape").encode("latin-1")) if "\\" in text else text
