"""LLVM's real history as data: its regressions, and which files each move between two commits compiles."""

import json
import random
import re
import zlib
from collections.abc import Iterable, Sequence
from functools import cache, cached_property, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from app.criteria.failure import Failure
from app.model.builds.needs import infer_needs
from app.model.spec import JobSpec
from app.planner.ordering.clues import Change, Clues, clues_of
from app.planner.ordering.hints import SAMPLE, Dependencies
from app.zstd import zstd
from workers.building.recipes import PCH_FOLDER

# The folders whose files use each precompiled header, as in headers.cmake and tablegen.cmake.
_PCH_USERS = {
    "codegen": r"lib/(CodeGen/|Target/X86/[^/]+$)|tools/(opt|llc)/",
    "ir": r"lib/(IR|Analysis|Transforms|Passes|Linker|AsmParser|IRReader|Bitcode|ProfileData)/|lib/Target/[^/]+$",
    "mc": r"lib/(MC|Object|Target/X86/(MCTargetDesc|AsmParser|InstPrinter|Disassembler))/",
    "support": r"lib/(Support|DebugInfo|Remarks|TextAPI|BinaryFormat)/",
    "tablegen": r"(utils|lib)/TableGen/",
}
_HOT_IN_SUPPORT = re.findall(r"foreach\(name (.*)\)", (PCH_FOLDER / "tablegen.cmake").read_text())[0].split()
_OPTIMIZED = rf"{_PCH_USERS['tablegen']}|lib/Support/({'|'.join(_HOT_IN_SUPPORT)})\."


class Regression(NamedTuple):
    culprit: int
    clue: dict

    @property
    def backend(self) -> str:
        return infer_needs(*self._job("tool")).backends[0]

    def clues(self, detail: str = "all") -> Clues:
        """With `detail = "tool"`, as from a report that gives only the tool and the triple. "pass" adds the pass."""
        clue, (spec, files) = self.clue, self._job(detail)
        failure = Failure("crash", "", file=Path(clue.get("assertion_file", "")).name, frames=clue.get("frames", ()))
        guilty = self.only_pass if detail == "pass" else None
        return clues_of(spec, infer_needs(spec, files), failure if detail == "all" else None, guilty)

    @property
    def only_pass(self) -> str | None:
        """The data has no guilty passes. Where the test runs a single pass, though, that is the one."""
        spec, files = self._job("all")
        names = clues_of(spec, infer_needs(spec, files), None).names
        return names[0] if self.clue["tool"] == "opt" and len(names) == 1 else None

    def _job(self, detail: str) -> tuple[JobSpec, dict[str, bytes]]:
        clue = self.clue
        spec = JobSpec(command=clue["run"][0] if detail == "all" else clue["tool"])
        return spec, {"input.ll": f'target triple = "{clue["triple"] or "x86_64"}"'.encode()}


class Reach:
    """Which units a change to each file compiles, one bit each."""

    def __init__(self, units: Sequence[str], reaches: dict[str, int], backend: str = "X86") -> None:
        self.units, self.reaches, self._backend = units, reaches, backend
        self.everything = (1 << len(units)) - 1
        self.optimized = self.units_in(_OPTIMIZED)
        self.of = cache(self._of)

    def union(self, paths: Iterable[str]) -> int:
        return reduce(or_, map(self.of, paths), 0)

    def units_in(self, pattern: str) -> int:
        return sum(1 << bit for bit, unit in enumerate(self.units) if re.match(pattern, unit))

    def as_recorded(self, paths: Iterable[str]) -> Dependencies:
        """As a worker would read it from Ninja, for these paths."""
        return Dependencies(
            units=len(self.units), reaches={p: _sampled(m, len(self.units)) for p in paths if (m := self.of(p))}
        )

    @cached_property
    def _backend_units(self) -> list[int]:
        return [1 << bit for bit, unit in enumerate(self.units) if unit.startswith("lib/Target/X86/")]

    def _of(self, path: str) -> int:
        """The data is for X86. Another back end is priced as if its files stood in X86's place."""
        if self._backend == "X86":
            return self.reaches.get(path, 0)
        if not path.startswith(f"lib/Target/{self._backend}/"):
            return 0 if path.startswith("lib/Target/X86/") else self.reaches.get(path, 0)
        if twin := self.reaches.get(path.replace(self._backend, "X86")):
            return twin
        if path.endswith(".cpp"):
            return self._backend_units[zlib.crc32(path.encode()) % len(self._backend_units)]
        return sum(self._backend_units)


@cache
def _sampled(mask: int, units: int) -> int:
    return sum((mask >> (bit * units // SAMPLE) & 1) << bit for bit in range(SAMPLE))


def _with_precompiled_headers(plain: Reach) -> dict[str, int]:
    """A file is taken to be inside a header if every unit that includes the header reads the file too."""
    reaches = dict(plain.reaches)
    for name, pattern in _PCH_USERS.items():
        users, roots = plain.units_in(pattern), [plain.reaches[h] for h in _included(name) if h in plain.reaches]
        for path, mask in plain.reaches.items():
            if any(mask & root == root for root in roots):
                reaches[path] |= users
    return reaches


def _included(name: str) -> list[str]:
    headers = re.findall(r'#include "(.*)\.h"', (PCH_FOLDER / f"{name}.h").read_text())
    # Until late 2017 the target's interfaces lay in another folder.
    moved = [header.replace("CodeGen/Target", "Target/Target") for header in headers]
    own = [f"include/{header}.h" for header in {*headers, *moved} if "/" in header]
    return own + [path for header in headers if "/" not in header for path in _included(header)]


class History:
    def __init__(self, folder: Path) -> None:
        commits = _read(folder / "commits.jsonl.zst")
        regressions = [json.loads(line) for line in (folder / "regressions.jsonl").read_text().splitlines()]
        known = [Regression(entry["culprit_index"], entry["clue"] or {}) for entry in regressions]
        self.regressions = [regression for regression in known if regression.clue.get("tool") in ("opt", "llc")]
        self.without_command = [regression for regression in known if regression not in self.regressions]
        # The subject of a revert or a fix may give the answer away. All are hidden, so that hiding tells nothing.
        fixes = {entry["fix_index"] for entry in regressions}
        self.changes = [
            Change("" if c["index"] in fixes or "revert" in c["subject"].lower() else c["subject"], c["paths"])
            for c in commits
        ]
        breaks = map(json.loads, (folder / "broken_builds.jsonl").read_text().splitlines())
        # The others are said to concern only some platform or compiler, or their start is unknown.
        known_breaks = (b for b in breaks if b["scope"] == "unqualified" and b["first_broken_index"] is not None)
        self.breaks = [range(b["first_broken_index"], b["fix_index"]) for b in known_breaks]
        self._sources = [[p for p in c["paths"] if not p.startswith(("test/", "docs/"))] for c in commits]
        self._scans = {
            scan["index"]: Reach(scan["units"], {path: int(mask, 16) for path, mask in scan["reaches"].items()})
            for scan in _read(folder / "dependencies.jsonl.zst")
        }
        self._reach, self._widened = cache(self._reach), cache(_with_precompiled_headers)

    def in_first_half(self, regression: Regression) -> bool:
        return regression.culprit < len(self.changes) / 2

    def around(self, regression: Regression, length: int) -> tuple[int, int]:
        """A good and a bad end, with the culprit at a random place between them."""
        lowest, highest = max(regression.culprit - length, 0), min(regression.culprit, len(self.changes) - length) - 1
        good = random.Random(f"{regression.culprit}/{length}").randint(lowest, highest)
        return good, good + length

    def paths_between(self, one: int, another: int) -> set[str]:
        return set().union(*self._sources[min(one, another) + 1 : max(one, another) + 1])

    def reach(self, index: int, backend: str, precompiled: bool) -> Reach:
        return self._reach(min(self._scans, key=lambda scan: abs(scan - index)), backend, precompiled)

    def recorded(self, good: int, bad: int, backend: str, precompiled: bool = True) -> Dependencies:
        """What building the bad end would tell of the range's files."""
        return self.reach(bad, backend, precompiled).as_recorded(self.paths_between(good, bad))

    def _reach(self, scan: int, backend: str, precompiled: bool) -> Reach:
        plain = self._scans[scan]
        return Reach(plain.units, self._widened(plain) if precompiled else plain.reaches, backend)


def _read(path: Path) -> list[dict]:
    with zstd.open(path, "rt") as lines:
        return [json.loads(line) for line in lines]
