"""What a step called and loaded, read from the notes that it left. A reproducer may have written anything there."""

import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ctypes.util import find_library
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Self

from app.criteria.reading import ABSENT
from app.model.builds.needs import triples_in
from app.model.builds.tools import TOOLS
from app.model.patterns import per_line
from workers.packages.host import Host
from workers.run.files import read_bytes_untrusted, read_untrusted
from workers.run.sandbox import Sandbox
from workers.run.shims import NOTES
from workers.run.toolchain import Toolchain

_MOST_NOTES = 50_000
_LARGEST_NOTE = 1 << 20
_LARGEST_INPUT = 64 << 20
_MOST_SHAPES = 100
_ASKS_ONLY = re.compile(r"--?(?:version|help|dumpversion|dumpmachine|print-.*|###)|-[vVh?]")
_TAKES_A_PATH = re.compile(r"-[oILDU]|-M[FTQJ]|-i(?:system|nclude|quote|dirafter|sysroot)|-internal-isystem|--sysroot")
_NAMES_FILES = re.compile(r"-[ILDUlM].*|-W(?!l,).*|-std=.*|-.*/.*")
_GPU_LIBRARIES = {"libomptarget": "openmp", "libcuda": "nvidia", "libamdhip64": "amd", "libhsa-runtime64": "amd"}
_ABSOLUTE_PATH = r"(?:^|[\s=:;,'\"(]|-[IL])(/[\w.+-]+(?:/[\w.+-]+)+)"


def note_libraries(sandbox: Sandbox, scratch: Path, host: Host) -> None:
    """Has the loader note each library that it loads. Its other modes go on writing until a program ends."""
    notes = sandbox.mount(scratch / NOTES, NOTES, writable=True)
    sandbox.env |= {"LD_DEBUG": "scopes", "LD_DEBUG_OUTPUT": f"{notes}/loaded"}
    if not _has_cuda_driver():  # a search that fails leaves no note, so an unrelated library answers to its name
        (scratch / "driver").mkdir(exist_ok=True)
        shutil.copyfile(host.prefix / "lib/libz.so.1", scratch / "driver/libcuda.so.1")
        sandbox.extend("LD_LIBRARY_PATH", sandbox.mount(scratch / "driver", "driver"))


@cache
def _has_cuda_driver() -> bool:
    return find_library("cuda") is not None


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: tuple[str, ...]
    folder: str
    input: str
    """The file on its standard input, if it is one."""
    is_marked_as_probe: bool

    @property
    def only_asks(self) -> bool:
        return self.is_marked_as_probe or bool(self.arguments and all(map(_ASKS_ONLY.fullmatch, self.arguments)))

    @property
    def is_probe(self) -> bool:
        """A build system is finding out what the tool can do."""
        is_trial = "/CMakeFiles/" in f"{self.folder}/" or any("conftest" in word for word in self.arguments)
        return self.only_asks or is_trial


@dataclass(frozen=True)
class Recording:
    calls: Sequence[Call]
    """Oldest first."""
    loaded: frozenset[str]
    """`openmp`, `nvidia` or `amd`, for each GPU runtime that a program loaded."""
    work: Path
    work_inside: str

    @classmethod
    def take(cls, scratch: Path, work_inside: str) -> Self:
        """The notes are gone afterwards."""
        notes = sorted(islice((scratch / NOTES).iterdir(), _MOST_NOTES), key=lambda note: note.lstat().st_mtime_ns)
        calls, loaded = [], set()
        for note in notes:
            text = read_untrusted(note, _LARGEST_NOTE)
            if note.suffix == ".call" and text.count("\0") >= 4:
                probe, folder, given, tool, *arguments = text.split("\0")[:-1]
                calls.append(Call(tool, tuple(arguments), folder, given, bool(probe)))
            elif runtime := next((each for name, each in _GPU_LIBRARIES.items() if name in text), None):
                loaded.add(runtime)
            with suppress(OSError):
                note.unlink()
        return cls(calls, frozenset(loaded), scratch / "work", work_inside)

    def missing(self, toolchain: Toolchain, complaint: str) -> str | None:
        """A tool that was only probed for counts if the step then failed, with a complaint that names it."""
        for call in (call for call in self.calls if call.tool.isprintable() and not toolchain.has(call.tool[:100])):
            is_named = re.search(
                rf"/bin/{re.escape(call.tool)}(?![\w+-])|{re.escape(call.tool)}: command not", complaint
            )
            if not call.is_probe or (is_named and not call.is_marked_as_probe):
                return call.tool[:100]
        return None

    def shapes(self, toolchain: Toolchain) -> tuple[str, ...]:
        """A trial compile counts too: a project may go without what that lacks, and say nothing."""
        used = (
            call for call in self.calls if not call.only_asks and (toolchain.has(call.tool[:100]) or not call.is_probe)
        )
        shapes = dict.fromkeys(" ".join(self._shape(call))[:2000] for call in used if call.tool in TOOLS)
        return tuple(shapes)[:_MOST_SHAPES]

    def hidden_path(self, sandbox: Sandbox, script: str, output: str) -> str | None:
        words = (word for call in self.calls if not call.is_probe for word in call.arguments)
        for text in (*per_line(ABSENT).findall(output), script, *dict.fromkeys(words)):
            for path in per_line(_ABSOLUTE_PATH).findall(text):
                if not sandbox.shows(path):
                    return str(path)[:300]
        return None

    def path_of(self, call: Call, name: str) -> Path | None:
        """On the node, if it lies in the job's folder."""
        inside = PurePosixPath(call.folder, name)
        with suppress(OSError, ValueError, RuntimeError):
            path = (self.work / inside.relative_to(self.work_inside)).resolve()
            return path if path.is_relative_to(self.work.resolve()) else None
        return None

    def arguments_of(self, call: Call) -> list[str]:
        """With those in response files."""
        arguments = []
        for word in call.arguments:
            path = self.path_of(call, word[1:]) if word.startswith("@") else None
            try:
                arguments += shlex.split(read_untrusted(path, _LARGEST_NOTE)) if path else [word]
            except ValueError:
                arguments.append(word)
        return arguments

    def _shape(self, call: Call) -> Iterator[str]:
        """Of a file's name only the suffix stays, and of IR its target."""
        yield call.tool
        words, seen, before = self.arguments_of(call), set[str](), ""
        for word in words:
            if word.startswith("-") and not (_NAMES_FILES.fullmatch(word) or _TAKES_A_PATH.fullmatch(word)):
                yield word
            elif not (word.startswith("-") or _TAKES_A_PATH.fullmatch(before)):
                is_file = "/" in word or re.search(r"\.[A-Za-z]\w*$", word)
                if (plain := f"a{PurePosixPath(word).suffix}" if is_file else word) not in seen or not is_file:
                    seen.add(plain)
                    yield plain
            before = word
        if "clang" not in TOOLS[call.tool].projects:
            yield from self._targets_of(call, [*words, call.input])

    def _targets_of(self, call: Call, names: Iterable[str]) -> list[str]:
        suffixes = (".bc", ".o") if TOOLS[call.tool].target == "lld" else (".ll", ".bc", ".mir")
        paths = filter(None, (self.path_of(call, name) for name in names if name.endswith(suffixes)))
        contents = ((path.name, read_bytes_untrusted(path, _LARGEST_INPUT)) for path in islice(paths, 20))
        is_ir = ((name, content) for name, content in contents if not content.startswith(b"\x7fELF"))
        return sorted({f"-mtriple={triple}" for name, content in is_ir for triple in triples_in(name, content)})
