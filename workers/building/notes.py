"""What the hooks noted during a build: the paths that CMake and each of Ninja's commands looked at."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass

from workers.building.commands import Commands
from workers.building.hooks.records import Record
from workers.building.hooks.traces import OPENED, Lookup, read_lookups
from workers.building.memory import Disk

_ASKS_FOR_SIZES = re.compile(rb"(?i)\bfile\s*\(\s*SIZE\b")


@dataclass(frozen=True)
class Notes:
    commands: Commands
    disk: Disk

    def of_cmake(self) -> set[Lookup]:
        """In the source tree."""
        traces, places = str(self.commands.notes / "configuration"), self.commands.places
        lookups = self.in_source(read_lookups(traces, places.build, first_needs_no_sizes=True))
        scripts = (path for how, path in lookups if how == OPENED and path.endswith((".cmake", "/CMakeLists.txt")))
        files = (self.commands.workspace / "src" / posixpath.relpath(path, places.source) for path in scripts)
        if any(file.is_file() and _ASKS_FOR_SIZES.search(file.read_bytes()) for file in files):
            return self.in_source(read_lookups(traces, places.build))
        return lookups

    def of_steps(self) -> set[Lookup]:
        """Of the commands that left no record, together."""
        traces = self.commands.notes.glob("steps/*")
        return {lookup for own in traces for lookup in read_lookups(str(own), self.commands.places.build)}

    def records(self) -> list[Record]:
        return [
            record for file in self.commands.notes.glob("records/*") if (record := Record.unpack(file.read_bytes()))
        ]

    def in_source(self, lookups: Iterable[Lookup]) -> set[Lookup]:
        """Also those that lead there through a link in the build folder."""
        places = self.commands.places
        followed = ((how, self.disk.resolved(path) if path.startswith(places.build) else path) for how, path in lookups)
        return {(how, path) for how, path in followed if path.startswith(places.source)}
