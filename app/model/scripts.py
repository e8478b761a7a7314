"""A job's shell text, read as far as one can without running it."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Mapping

from app.errors import InputError
from app.model.builds.tools import LLVM_PROGRAM, TOOLS
from app.model.spec import JobSpec

_WORD = re.compile(r"[\w./+-]+")
_SHEBANGS = (b"#!", *("\ufeff#!".encode(encoding) for encoding in ("utf-8", "utf-16-le", "utf-16-be")))
_ENGLISH = {"not", "count"}  # tools only at the start of a command


def is_archive(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst", ".zip"))


def is_script(name: str, content: bytes) -> bool:
    return content.startswith(_SHEBANGS) or name.lower().endswith((".sh", "makefile", "cmakelists.txt"))


def runnable(name: str, content: bytes) -> bytes:
    """A script without what editors add and shells stumble on. One that carries binary data stays as it is."""
    if not is_script(name, content):
        return content
    if content.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise InputError(f"{name} is saved as UTF-16, which no shell reads; save it as UTF-8.")
    return content if b"\0" in content else content.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")


def simple_commands(spec: JobSpec, files: Mapping[str, bytes]) -> list[str]:
    """Those of the job's steps, and of the scripts among its files."""
    scripts = [*spec.scripts.values()]
    scripts += [
        content[: 1 << 20].decode("utf-8-sig", "replace") for n, content in files.items() if is_script(n, content)
    ]
    return split_commands("\n".join(scripts))


def split_commands(script: str) -> list[str]:
    """Cut at pipes and separators, with the script's own plain variables filled in."""
    variables: dict[str, str] = {}
    commands = []
    for part in re.split(r"[;&|\n]", re.sub(r"\\\r?\n", " ", script)):
        command = re.sub(r"\$[{(]?(\w+)[})]?", lambda use: variables.get(use[1], use[0]), part.strip())
        if assignment := re.fullmatch(r"""(?:export +)?(\w+)(?:=(["'])(.*)\2|=(\S*)| +[:?]?= *(.*))""", command):
            variables[assignment[1]] = (assignment[3] or assignment[4] or assignment[5] or "")[:1000]
        if command and command[0] != "#":
            commands.append(command)
    return commands


def tools_in(command: str) -> set[str]:
    words = _WORD.findall(command)
    return (TOOLS.keys() - _ENGLISH) & set(words) | _ENGLISH & set(words[:1])


def unknown_tools_in(command: str) -> list[str]:
    """The program that the command starts, if it is LLVM's and Culprit cannot supply it."""
    program = re.match(r"(?:(?:\w+=\S*|env|time|timeout \S+|not|!) +)*([\w.+-]+)(?!\S)", command)
    return [program[1]] if program and program[1] not in TOOLS and LLVM_PROGRAM.fullmatch(program[1]) else []


def drivers_in(command: str) -> set[str]:
    """clang, flang, both or neither."""
    return {TOOLS[tool].target for tool in tools_in(command)} & {"clang", "flang"}


def runs_a_program(spec: JobSpec) -> bool:
    """One that it has compiled, or that lli does."""
    starts = (
        re.search(r"(?:^|\$\(|`)(?:(?:\w+=\S*|env|time|timeout \S+|not|!) +)*\./", each)
        for each in split_commands(spec.command)
    )
    return bool(spec.run) or any(starts) or bool({"lli", "mlir-runner", "mlir-cpu-runner"} & tools_in(spec.command))
