"""The scripts and archives among a job's files."""

import re
import shlex
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence

from app.errors import InputError
from app.model.shell import Command, commands_in, is_valid, lines_of

SOURCE_ARCHIVE = "culprit-source.tar.gz"
"""A job's `source`, once it is fetched."""
_LONGEST_SCRIPT = 1 << 20
_SHEBANGS = (b"#!", *("\ufeff#!".encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")))


def is_archive(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst", ".zip"))


def is_script(name: str, content: bytes) -> bool:
    return content.startswith(_SHEBANGS) or name.lower().endswith((".sh", "makefile", "cmakelists.txt"))


def runnable(name: str, content: bytes) -> bytes:
    """A script without what editors add and shells stumble on. One that carries binary data stays as it is."""
    if not is_script(name, content):
        return content
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{name} is saved as UTF-16, which no shell reads; save it as UTF-8.", "files")
    return content if b"\0" in content else content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")


def commands_of_file(name: str, content: bytes) -> Sequence[Command]:
    if not is_script(name, content):
        return []
    text = content[:_LONGEST_SCRIPT].decode("utf-8-sig", "replace").replace("\r\n", "\n")
    if name.lower().endswith("makefile"):
        return commands_in(_as_shell(text))
    if name.lower().endswith(".sh") or re.match(r"#!.*sh\b", text):
        return commands_in(text)
    return lines_of(text)


def _as_shell(makefile: str) -> str:
    """Its variables and its recipes."""
    lines = []
    for line in re.sub(r"\$\((\w+)\)", r"${\1}", makefile.replace("\\\n", " ")).split("\n"):
        if line.startswith("\t") and is_valid(recipe := line.lstrip("\t @-").replace("$<", "input")):
            lines.append(recipe)
        elif assignment := re.fullmatch(r"""(?:export +)?(\w+) *(?:[:?]?|(\+))= *([^#]*).*""", line):
            name, appends, value = assignment.groups(default="")
            lines.append(f"{name}{appends}={shlex.quote(value)}")
    return "\n".join(lines)
