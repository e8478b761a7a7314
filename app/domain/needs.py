"""What a job needs built, inferred from its commands and files."""

import re
from collections.abc import Iterable, Mapping

from app.domain.model import Value
from app.domain.patterns import per_line
from app.domain.spec import JobSpec
from app.domain.tools import BACKENDS, NATIVE, TOOLS

# An -O0 build takes a third of the time and runs 14 times slower, which shows from about this much input.
HEAVY_INPUT_BYTES = 1 << 20

_WORD = re.compile(r"[\w./+-]+")
_ENGLISH = {"not", "count"}  # tools only at the start of a command
_DRIVERS = {"clang", "flang"}
_TARGET_FLAG = re.compile(r"-(?:mtriple|triple|target)[= ]+['\"]?([\w.-]+)")
_LLC_ARCH_FLAG = re.compile(r"-march[= ]+['\"]?([\w.-]+)")
_GPU_WORD = re.compile(r"\b(?:sm_\d+|gfx\d\w+|nvptx|amdgcn)")
_GPU_LANGUAGE = {"NVPTX": re.compile(r"-x ?cuda\b|\.cu\b"), "AMDGPU": re.compile(r"-x ?hip\b|\.hip\b")}


class Needs(Value):
    tools: tuple[str, ...]
    backends: tuple[str, ...]
    assertions: bool
    optimize: bool

    @property
    def projects(self) -> list[str]:
        return sorted({project for tool in self.tools for project in TOOLS[tool].projects})


def infer_needs(spec: JobSpec, files: Mapping[str, bytes]) -> Needs:
    commands = simple_commands(spec, files)
    tools = spec.build.tools or {tool for command in commands for tool in tools_in(command)}
    input_backends = _backends(triple for name, content in files.items() for triple in _triples(name, content))
    backends = spec.build.backends or {b for command in commands for b in _backends_for(command, input_backends)}
    timed = spec.metric is not None or any(rule.timed_out for rule in spec.bad_when)
    heavy = sum(map(len, files.values())) > HEAVY_INPUT_BYTES or any(map(is_archive, files))
    return Needs(
        tools=tuple(sorted(set(tools))),
        backends=tuple(sorted(set(backends) or input_backends or {NATIVE})),
        assertions=spec.build.assertions,
        optimize=(timed or heavy) if spec.build.optimize is None else spec.build.optimize,
    )


def is_archive(name: str) -> bool:
    return name.lower().endswith((".tar", ".tar.gz", ".tgz", ".tar.xz", ".tar.bz2", ".tar.zst", ".zip"))


def is_script(name: str, content: bytes) -> bool:
    return content.startswith(b"#!") or name.lower().endswith((".sh", "makefile", "cmakelists.txt"))


def simple_commands(spec: JobSpec, files: Mapping[str, bytes]) -> list[str]:
    """The job's steps and the scripts among its files, cut at pipes and separators."""
    scripts = [*spec.scripts.values()]
    scripts += [content[: 1 << 20].decode(errors="replace") for n, content in files.items() if is_script(n, content)]
    text = re.sub(r"\\\r?\n", " ", "\n".join(scripts))
    return [command for part in re.split(r"[;&|\n]", text) if (command := part.strip()) and command[0] != "#"]


def tools_in(command: str) -> set[str]:
    words = _WORD.findall(command)
    return (TOOLS.keys() - _ENGLISH) & set(words) | _ENGLISH & set(words[:1])


def _backends_for(command: str, input_backends: set[str]) -> set[str]:
    targets = {TOOLS[tool].target for tool in tools_in(command)}
    named = _backends(_TARGET_FLAG.findall(command))
    gpus = _backends(_GPU_WORD.findall(command))
    if targets & _DRIVERS:
        languages = {backend for backend, language in _GPU_LANGUAGE.items() if language.search(command)}
        return (named or {NATIVE}) | (gpus or languages)
    if "lli" in targets:
        return {NATIVE}
    if targets & {"llc", "opt", "llvm-mc", "llvm-mca"}:
        return named or _backends(_LLC_ARCH_FLAG.findall(command)) or gpus or input_backends
    return named | gpus  # a flag kept in a shell variable, say


def _backends(architectures: Iterable[str]) -> set[str]:
    first_matches = (next((b for b, start in BACKENDS.items() if re.match(start, a)), None) for a in architectures)
    return {backend for backend in first_matches if backend}


def _triples(name: str, content: bytes) -> list[str]:
    if name.endswith(".bc"):  # bitcode's string table, at its end, spells the triple out
        return per_line(rf"((?:{'|'.join(BACKENDS.values())})\w*)-\w*-\w").findall(content[-65_536:].decode("latin-1"))
    return [triple.decode() for triple in re.findall(rb'target[ _]triple *= *"([\w.-]+)', content)]
