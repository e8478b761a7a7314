"""Prebuilt releases: the operator's own, and conda-forge's on demand."""

import json
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from app.config import Project
from app.domain.needs import Needs
from app.domain.revisions import newest_matching, version_key
from app.errors import InputError, MachineError
from workers.execution.reproducer import Toolchain
from workers.toolchains import conda

OLDEST_MAJOR = 13
_LIST_LASTS_SECONDS = 24 * 3600
# The same headers and libraries for every clang, and old enough for 13 to read.
_CLANG_COMPANIONS = ["sysroot_linux-64 2.28.*", "libstdcxx-devel_linux-64 12.4.*", "libgcc-devel_linux-64 12.4.*"]
_ALIASES = {"clang++": "clang", "flang": "flang-new", "flang-new": "flang"}


@dataclass(frozen=True)
class Releases:
    project: Project
    needs: Needs
    is_llvm: bool
    cache: Path
    say: Callable[[str], object]

    def versions(self, also: Iterable[str] = ()) -> list[str]:
        """The operator's, the newest of each other major, and those asked for where they exist. Oldest first."""
        listed, offered = list(self.project.releases), self._offered()
        majors = {v.partition(".")[0] for v in offered} - {v.partition(".")[0] for v in listed}
        chosen = [newest_matching(wanted, listed) or newest_matching(wanted, offered) for wanted in (*majors, *also)]
        return sorted({*listed, *filter(None, chosen)}, key=version_key)

    def toolchain(self, version: str) -> Toolchain:
        if folder := self.project.releases.get(version):
            if not (folder / "bin").is_dir():
                raise InputError(f"{folder} has no bin folder; correct release {version} in the configuration.")
            return Toolchain(folder, self.is_llvm)
        specs = [f"{package} =={version}" for package in self._packages]
        specs += _CLANG_COMPANIONS if "clang" in self._packages else []
        channel = self.project.release_channel
        return Toolchain(
            conda.environment(self.cache, f"LLVM {version}", specs, self.say, channel=channel, finish=_link), True
        )

    @property
    def _packages(self) -> list[str]:
        # Whatever the tools, the revision's own symbolizer and FileCheck come with llvm-tools.
        return ["llvm-tools", *self.needs.projects]

    def _offered(self) -> list[str]:
        channel = self.project.release_channel
        if not (channel and self.is_llvm):
            return []
        listing = self.cache / "releases" / f"{re.sub(r'[^a-z0-9]+', '-', '-'.join([channel, *self._packages]))}.json"
        if not listing.exists() or time.time() - listing.stat().st_mtime > _LIST_LASTS_SECONDS:
            try:
                versions = set.intersection(*conda.versions_of(self.cache, channel, self._packages).values())
            except MachineError as error:
                if not (listing.exists() or self.project.releases):
                    raise
                self.say(str(error))
            else:
                listing.parent.mkdir(parents=True, exist_ok=True)
                listing.write_text(json.dumps(sorted(versions)))
        known = json.loads(listing.read_text()) if listing.exists() else []
        return [v for v in known if re.fullmatch(r"\d+\.\d+\.\d+", v) and version_key(v)[0] >= OLDEST_MAJOR]


def _link(prefix: Path) -> None:
    """Give each tool the name that commands use, in bin/."""
    tools = {path.name: path for path in (prefix / "libexec" / "llvm").glob("*")}
    tools |= {alias: prefix / "bin" / name for alias, name in _ALIASES.items()}
    for name, path in tools.items():
        if path.exists() and not (prefix / "bin" / name).exists():
            (prefix / "bin" / name).symlink_to(path)
