"""Reads what watch.sh wrote: every path that a command looked at, whether or not it was there."""

import codecs
import os
import re

OPENED, MEASURED, SOUGHT = "o", "m", "s"
"""What a command may have learned of a path: all that it holds, a file's size too, or only whether it is there."""
Lookup = tuple[str, str]

_CALL = re.compile(r"(\w+)\((.*)\) += (-?\d+)(?:<(.*)>)?")
_PATH = re.compile(r'(?:\w+<([^>]*)>, )?"((?:[^"\\]|\\.)*)"')  # after the folder that it is relative to
_SEEKING = ("access", "faccessat", "chdir", "getcwd", "mkdir", "readlink", "symlink")
_SPAWNS = ("clone", "clone3", "fork", "vfork")


def read_lookups(folder: str, cwd: str, *, first_needs_no_sizes: bool = False) -> set[Lookup]:
    """`cwd` is where the command started. CMake measures every source, and uses only that it is a file."""
    calls = {name.rpartition(".")[2]: _calls(f"{folder}/{name}") for name in os.listdir(folder)}
    children = {result for own in calls.values() for name, _, result, _ in own if name in _SPAWNS}
    lookups: set[Lookup] = set()
    waiting = [(process, cwd) for process in calls.keys() - children]
    while waiting:
        process, cwd = waiting.pop()
        measured = SOUGHT if first_needs_no_sizes and process not in children else MEASURED
        for name, arguments, result, opened in calls.pop(process, ()):
            how = measured if "stat" in name else SOUGHT if name.startswith(_SEEKING) else OPENED
            given = _PATH.findall(arguments)
            paths = [os.path.join(_unescaped(top) or cwd, _unescaped(path)) for top, path in given if path]
            lookups.update((how, path) for path in (*paths, _unescaped(opened)) if path)
            if name in _SPAWNS:
                waiting.append((result, cwd))
            elif name.endswith("chdir") and result == "0":
                cwd = paths[0] if paths else _unescaped(arguments.partition("<")[2][:-1])
    return lookups


def _calls(trace: str) -> list[tuple[str, ...]]:
    with open(trace) as lines:
        return [call.groups("") for line in lines if (call := _CALL.match(line))]


def _unescaped(text: str) -> str:
    return os.fsdecode(codecs.decode(text, "unicode_escape").encode("latin-1")) if "\\" in text else text
