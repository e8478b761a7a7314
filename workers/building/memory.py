"""What a workspace remembers of its last build: which paths each result was made from, and the state of each."""

import os
import stat
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from pydantic import ValidationError

from app.model.value import Value
from workers.building.hooks.records import Record, sum_of
from workers.building.hooks.traces import OPENED, SOUGHT, Lookup

ABSENT = ""
_MOST_LINKS = 40


class Disk:
    """The source and the build folder at one moment, by the paths that the build sees."""

    def __init__(self, mounts: Mapping[str, Path]) -> None:
        self._mounts = {f"{inside}/": f"{folder.resolve()}/" for inside, folder in mounts.items()}
        self.state = cache(self._state)
        self.resolved = cache(self._resolved)

    def holds_outputs_of(self, record: Record) -> bool:
        """As its command left them."""
        return [sum_of(self._outside(output)) for output in record.outputs] == record.sums

    def _state(self, lookup: Lookup) -> str:
        """It differs whenever the lookup could give another answer."""
        how, path = lookup[0], self.resolved(lookup[1])
        if not (outside := self._outside(path)):
            return path
        try:
            status = os.stat(outside)
        except OSError:
            return ABSENT
        if stat.S_ISDIR(status.st_mode):
            entries = os.scandir(outside) if how == OPENED else ()
            return repr((path, sorted((entry.name, entry.is_dir(follow_symlinks=False)) for entry in entries)))
        return repr((path, status.st_mode, *(() if how == SOUGHT else (status.st_size, status.st_mtime_ns))))

    def _resolved(self, path: str, links: int = 0) -> str:
        """As `realpath` would give it inside the sandbox."""
        parent, name = os.path.split(path)
        if parent == path or links > _MOST_LINKS:
            return path
        path = os.path.normpath(os.path.join(parent := self.resolved(parent), name))
        with suppress(OSError):
            return self._resolved(os.path.join(parent, os.readlink(self._outside(path))), links + 1)
        return path

    def _outside(self, path: str) -> str:
        """Empty for a path in neither folder."""
        mounted = (inside for inside in self._mounts if f"{path}/".startswith(inside))
        return next((self._mounts[inside] + path[len(inside) :] for inside in mounted), "")


class Memory(Value):
    lookups: list[Lookup] = []
    states: list[str] = []
    """Of each lookup, when the build ended."""
    uses: dict[str, list[int]] = {}
    """The places of each result's lookups."""
    digest: str | None = None
    """Of the toolchain, if that is among the results."""

    @classmethod
    def of(cls, results: Mapping[str, Collection[Lookup]], disk: Disk) -> Self:
        places = {lookup: place for place, lookup in enumerate(set().union(*results.values()))}
        uses = {result: [*map(places.__getitem__, lookups)] for result, lookups in results.items()}
        return cls(lookups=[*places], states=[*map(disk.state, places)], uses=uses)

    @classmethod
    def read(cls, path: Path) -> Self:
        with suppress(FileNotFoundError, ValidationError):
            return cls.model_validate_json(path.read_bytes())
        return cls()

    def unchanged(self, disk: Disk, among: Iterable[str] | None = None) -> dict[str, list[Lookup]]:
        """The results that would come out the same now, each with its lookups."""
        uses = self.uses if among is None else {result: self.uses[result] for result in among if result in self.uses}
        used = set[int]().union(*uses.values())
        changed = {place for place in used if disk.state(self.lookups[place]) != self.states[place]}
        return {
            result: [*map(self.lookups.__getitem__, places)]
            for result, places in uses.items()
            if changed.isdisjoint(places)
        }
