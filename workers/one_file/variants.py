"""The one-file jobs that a project's recorded calls suggest. Any may be wrong: only a run tells."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import NamedTuple

from app.model.builds.tools import TOOLS
from app.model.gpu.offload import Compile
from app.model.run import Step
from app.model.shell import Command
from app.model.submission import MAX_FILE_BYTES
from workers.one_file.inlining import with_system_includes
from workers.run.calls import Call, Recording
from workers.run.files import read_bytes_untrusted

_SOURCE = re.compile(r"(?i)[^-].*\.(?:c|cc|cp|cpp|cxx|c\+\+|cu|hip|cl|m|mm|f|f90|f95|f03|f08|ll|bc|mir|mlir|s)")
_OBJECT = re.compile(r"[^-].*\.(?:o|obj|a|so[.\d]*)")
_OUTPUTS = r"-o|-M[FTQJ]|-dependency-file"
_PREPROCESSING = r"-[IDUF]|-i(?:nclude|nclude-pch|macros|system|quote|dirafter)|-internal-isystem|-J|-module-dir"
_PREPROCESSED = "culprit-preprocessed"
_MOST_FAILED_CALLS = 4
# A link of one file lacks the project's other symbols. Either that is ignored, or it must be the only one missing.
_LINK_ALONE = (["-Wl,--unresolved-symbols=ignore-all"], ["-shared", "-fPIC", "-Wl,-z,defs"])


class Variant(NamedTuple):
    source: str
    """As the project calls it."""
    name: str
    content: bytes
    command: str


@dataclass(frozen=True)
class Variants:
    recording: Recording
    run_there: Callable[[str], Step]
    """In the folder that the project's build has left."""
    output: str
    """Of that build."""

    def __iter__(self) -> Iterator[Variant]:
        calls = [call for call in self.recording.calls if not call.is_probe and call.tool in TOOLS]
        unfinished = [call for call in reversed(calls) if not self._has_product(call)]
        for call in sorted(unfinished, key=lambda call: not self._is_named(call))[:_MOST_FAILED_CALLS]:
            if self._sources(call) and not (_is_driver(call) and self._links(call)):
                yield from self._alone(call, self._sources(call)[0], [[]])
            elif _is_driver(call):
                yield from self._of_link(call, calls)

    def _of_link(self, link: Call, calls: Sequence[Call]) -> Iterator[Variant]:
        """Each of the project's sources in turn, the ones that the error names first."""
        words = _without(self.recording.arguments_of(link), f"{_OUTPUTS}|{_PREPROCESSING}|-L")
        flags = [word for word in words if not (_OBJECT.fullmatch(word) or _SOURCE.fullmatch(word) or "/" in word)]
        compiles = [(call, source) for call in calls if _is_driver(call) for source in self._sources(call)]
        for call, source in sorted(compiles, key=lambda each: PurePosixPath(each[1]).name not in self.output):
            yield from self._alone(call, source, [[*flags, *alone] for alone in _LINK_ALONE], link.tool)

    def _alone(self, call: Call, source: str, links: list[list[str]], linker: str | None = None) -> Iterator[Variant]:
        name, others = re.sub(r"[^\w.+-]", "_", PurePosixPath(source).name), {*self._sources(call), call.input}
        words = [word for word in _without(self.recording.arguments_of(call), _OUTPUTS) if word not in others]
        words = [word for word in words if not (re.fullmatch("-MM?D|-MP", word) or _OBJECT.fullmatch(word))]
        flags = _without(words, _PREPROCESSING) if _is_driver(call) else words
        path = self.recording.path_of(call, source)
        shown = str(path.relative_to(self.recording.work.resolve())) if path else source
        for content in self._contents(call, words, source):
            for link in links:
                own = [flag for flag in flags if flag != "-c"] if linker else flags
                command = [linker or call.tool, *own, name, *_not_among(own, link)]
                yield Variant(
                    shown, name, content, shlex.join(command if _is_driver(call) else [*command, "-o", "/dev/null"])
                )

    def _contents(self, call: Call, words: list[str], source: str) -> Iterator[bytes]:
        if not _is_driver(call) or source.endswith((".ll", ".bc", ".s")):
            yield from filter(None, [self._read(call, source)])
            return
        # The headers differ between the host and the device, so an offloading compile must include them itself.
        if not Compile(Command((call.tool, *words, source))).language:
            yield from filter(None, [self._preprocessed(call, [*words, "-P", source])])
        host_only = [word for word in words if not re.match("-fopenmp-targets|--offload-arch|--cuda-gpu-arch", word)]
        if source.endswith((".cu", ".hip")) or re.search(r"-x ?(?:cuda|hip)", " ".join(words)):
            host_only = [*words, "--cuda-host-only"]
        if "clang" in call.tool and (text := self._preprocessed(call, [*host_only, "-dI", source])):
            yield with_system_includes(text)

    def _preprocessed(self, call: Call, words: list[str]) -> bytes:
        argv = [call.tool, *(word for word in words if word not in ("-c", "-S", "-emit-obj")), "-w", "-E"]
        script = f"cd {shlex.quote(call.folder)} && {shlex.join([*argv, '-o', _PREPROCESSED])}"
        return self._read(call, _PREPROCESSED) if self.run_there(script).succeeded else b""

    def _read(self, call: Call, name: str) -> bytes:
        path = self.recording.path_of(call, name)
        return read_bytes_untrusted(path, MAX_FILE_BYTES) if path else b""

    def _sources(self, call: Call) -> list[str]:
        words = _without(self.recording.arguments_of(call), f"{_OUTPUTS}|{_PREPROCESSING}|-main-file-name")
        return [word for word in (*words, call.input) if _SOURCE.fullmatch(word)]

    def _links(self, call: Call) -> bool:
        return Compile(Command((call.tool, *self.recording.arguments_of(call)))).links

    def _has_product(self, call: Call) -> bool:
        """A tool that fails removes what it has begun to write."""
        words = self.recording.arguments_of(call)
        sources = self._sources(call)
        usual = f"{PurePosixPath(sources[0]).stem}.o" if sources and "-c" in words else "a.out"
        path = self.recording.path_of(call, words[words.index("-o") + 1] if "-o" in words[:-1] else usual)
        return bool(path and path.exists())

    def _is_named(self, call: Call) -> bool:
        return any(PurePosixPath(source).name in self.output for source in self._sources(call))


def _is_driver(call: Call) -> bool:
    return TOOLS[call.tool].target in ("clang", "flang")


def _not_among(own: Sequence[str], flags: Sequence[str]) -> list[str]:
    """A flag that hands the next word on goes with that word."""
    groups = re.findall(r"(?:-X[^\0]*\0|-mllvm\0)?[^\0]+", "\0".join(flags))
    return [word for group in groups if f"\0{group}\0" not in "\0".join(["", *own, ""]) for word in group.split("\0")]


def _without(words: Sequence[str], flags: str) -> list[str]:
    """Each with its value, joined to it or not."""
    kept, rest = list[str](), iter(words)
    for word in rest:
        if re.fullmatch(flags, word):
            if kept[-1:] == ["-Xclang"]:  # then so is the value handed on
                kept.pop()
                next(rest, None)
            next(rest, None)
        elif not (re.match(flags, word) and re.match(r"-[IDUFLJ]|-isystem", word)):
            kept.append(word)
    return kept
