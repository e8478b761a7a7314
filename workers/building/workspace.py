"""A checkout and its build folder. Each build starts in an empty one, and takes along only what is known to hold.

That is CMake's output, and each object, table and library, while no path that was looked at to make it changes.
All other commands run anew.
"""

import hashlib
import itertools
import os
import posixpath
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from workers.building.commands import BEFORE, COMPILE_RULE, Commands
from workers.building.hooks.traces import OPENED, SOUGHT, Lookup
from workers.building.memory import ABSENT, Disk, Memory
from workers.building.notes import Notes
from workers.holding import remove_tree

Results = dict[str, Collection[Lookup]]
_LOG_ENTRY = re.compile(r"^\d+\t\d+\t\d+\t(.*)\t\w+$", re.MULTILINE)
_CONFIGURED = "/configured"  # the memory's name for the copy of CMake's output


@contextmanager
def free_workspace(stem: Path) -> Iterator[Path]:
    """The first one that is not in use: workers on one machine each need their own."""
    with ExitStack() as held:
        stem.parent.mkdir(parents=True, exist_ok=True)
        for number in itertools.count():
            folder = Path(f"{stem}-{number}").resolve()  # as the kernel names it in a trace
            try:
                held.enter_context(FileLock(f"{folder}.lock", timeout=0))
            except Timeout:
                continue
            folder.mkdir(exist_ok=True)
            folder.touch()  # the least recently used ones are removed first
            yield folder
            return


class Workspace:
    """For one tree, which is checked out already."""

    def __init__(
        self, commands: Commands, cmake_arguments: Sequence[str], targets: Sequence[str], orders: str, staging: object
    ) -> None:
        """`orders` names all else that the build is told, and `staging` what is taken from it afterwards."""
        self._commands, self._arguments, self._targets = commands, cmake_arguments, targets
        self._top, self._places = commands.workspace, commands.places
        self.folder = self._top / "build"
        self._memory_file = self._top / f"memory-{_name(commands.namespace, orders)}.json"
        self.memory = Memory.read(self._memory_file)
        self._objects: list[str] = []
        # The two results that are no file.
        self._configuration, self._toolchain = _name(cmake_arguments), _name(cmake_arguments, targets, staging)

    @property
    def is_empty(self) -> bool:
        return not self.memory.uses

    @property
    def known_digest(self) -> str | None:
        """Of the last build, if that looked at nothing in which this tree differs."""
        return self.memory.digest if self.memory.unchanged(self._disk(), [self._toolchain]) else None

    def remember_digest(self, digest: str) -> None:
        self._save(self.memory.model_copy(update={"digest": digest}))

    def forget(self) -> None:
        self.memory = Memory()

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Meanwhile another build can use the same paths, in an empty folder."""
        own = [self.folder, self._top / "configured", self._memory_file]
        remove_tree(aside := self._top / "aside")
        aside.mkdir()
        moved = [path.rename(aside / path.name) for path in own if path.exists()]
        try:
            yield
        finally:
            for path in (*own, *self._top.glob("memory-*")):
                remove_tree(path)
            for path in moved:
                path.rename(self._top / path.name)

    def build(self, only: Sequence[str] = ()) -> bool:
        if (results := self._lay_out()) is None:
            return False
        start = Memory.of(results, self._disk())
        try:
            built = self._commands.ninja(only or self._targets)
        except Exception:
            self._remember(start, was_cut_short=True)
            raise
        is_spoiled = self._remember(start)
        if built and is_spoiled:
            self._commands.context.say("The build changed what an earlier result was made from, so it starts anew")
            self.forget()
            return self.build(only)
        return built

    def _lay_out(self) -> Results | None:
        """Makes the build folder. Gives the results in it that hold, or None if CMake fails."""
        previous, configured = self._top / "previous", self._top / "configured"
        for stale in (*self._top.glob("memory-*"), previous, self._commands.notes):
            remove_tree(stale)
        self.folder.mkdir(exist_ok=True)
        self.folder.rename(previous)
        results: Results = dict(self.memory.unchanged(self._disk(), [self._configuration]))
        if results:
            shutil.copytree(configured, self.folder, symlinks=True)
        elif not self._configure(configured):
            self.forget()
            return None
        elif self._commands.can_watch:
            written = [(OPENED, f"{_CONFIGURED}/{path.relative_to(configured)}") for path in configured.rglob("*")]
            results[self._configuration] = [*Notes(self._commands, self._disk()).of_cmake(), *written]
        outputs = self._needed_outputs()
        self._objects = [
            f"{self._places.build}/{name}" for name, rule in outputs.items() if re.match(COMPILE_RULE, rule)
        ]
        if not self.is_empty:
            results |= self._take_along(outputs, previous)
        remove_tree(previous)
        return results

    def _configure(self, configured: Path) -> bool:
        if not self._commands.cmake(self._arguments):
            return False
        for new in filter(_is_plain_file, self.folder.rglob("*")):  # only what came out the same keeps its time
            old = configured / new.relative_to(self.folder)
            if _is_plain_file(old) and old.read_bytes() == new.read_bytes():
                os.utime(new, ns=(old.stat().st_atime_ns, old.stat().st_mtime_ns))
            else:
                os.utime(new)
        remove_tree(configured)
        shutil.copytree(self.folder, configured, symlinks=True)
        return True

    def _needed_outputs(self) -> dict[str, str]:
        """Each with its rule."""
        needed = {*self._commands.ask_ninja("inputs", "--no-shell-escape", *(self._targets or ["all"])).splitlines()}
        listed = (line.rpartition(": ") for line in self._commands.ask_ninja("targets", "all").splitlines())
        return {self._relative(name): rule for name, _, rule in listed if name in needed and rule != "phony"}

    def _take_along(self, outputs: Collection[str], previous: Path) -> Results:
        """Ninja makes each of them again unless its log lists it, and so the log keeps only those that hold."""
        taken = {}
        for name in outputs:
            is_free = not name.startswith("..") and not os.path.lexists(self.folder / name)
            if is_free and _is_plain_file(previous / name):
                taken[f"{self._places.build}/{name}"] = name
                _link(previous / name, self.folder / name)
                _link(previous / name, self.folder / BEFORE / name)
        holding = self.memory.unchanged(self._disk(), taken)
        kept = {taken[path] for path in holding}
        with suppress(FileNotFoundError):
            header, _, log = (previous / ".ninja_log").read_text(errors="replace").partition("\n")
            entries = [entry[0] for entry in _LOG_ENTRY.finditer(log) if self._relative(entry[1]) in kept]
            (self.folder / ".ninja_log").write_text("\n".join([header, *entries, ""]))
            (previous / ".ninja_deps").rename(self.folder / ".ninja_deps")
        return dict(holding)

    def _remember(self, start: Memory, *, was_cut_short: bool = False) -> bool:
        """Tells whether the build has spoiled a result that was kept, and that Ninja did not make again."""
        disk = self._disk()
        notes = Notes(self._commands, disk)
        records = notes.records()
        made = {output for record in records for output in record.outputs}
        kept = start.uses.keys() - made
        results: Results = dict(start.unchanged(disk, kept))
        is_spoiled = bool(kept - results.keys() - {self._configuration})
        seen = notes.of_steps().union(*results.values())
        for record in records:
            missing = [(SOUGHT, path) for path in record.missing]
            lookups = [*((OPENED, path) for path in (*record.files, *record.outputs)), *missing]
            seen.update(lookups)
            # Ninja's log may then still name the command that made the output before.
            may_be_mislogged = was_cut_short and not start.uses.keys().isdisjoint(record.outputs)
            holds = disk.holds_outputs_of(record) and all(disk.state(lookup) == ABSENT for lookup in missing)
            if holds and not may_be_mislogged:
                results |= dict.fromkeys(record.outputs, lookups)
        # A project can set a launcher of its own, and then nothing is known of its compiles.
        if self._configuration in results and (kept | made).issuperset(self._objects):
            results[self._toolchain] = notes.in_source(seen)
        self._save(Memory.of(results, disk))
        return is_spoiled

    def _save(self, memory: Memory) -> None:
        self.memory = memory
        self._memory_file.write_text(memory.model_dump_json())

    def _disk(self) -> Disk:
        return Disk(
            {
                self._places.source: self._top / "src",
                self._places.build: self.folder,
                _CONFIGURED: self._top / "configured",
            }
        )

    def _relative(self, name: str) -> str:
        return posixpath.relpath(name, self._places.build) if posixpath.isabs(name) else name


def _name(*things: object) -> str:
    return hashlib.sha256(repr(things).encode()).hexdigest()[:16]


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _link(file: Path, at: Path) -> None:
    at.parent.mkdir(parents=True, exist_ok=True)
    at.hardlink_to(file)
