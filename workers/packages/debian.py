"""Debian's packages, unpacked into folders on any Linux: no root, apt or dpkg is needed."""

import re
import tarfile
import tempfile
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from pathlib import Path

from debian.deb822 import Deb822, PkgRelation
from debian.debfile import DebFile
from debian.debian_support import Version

from app.errors import InputError, MachineError
from app.settings import Settings
from workers.blocking import each, locked
from workers.context import TaskContext
from workers.packages import libraries
from workers.packages.debian_lists import PACKAGES, SOURCES, Listing, Lists
from workers.packages.network import download

_SHARED_LIBRARY = re.compile(r"(?!lib32|libx32)(lib|zlib).*(?<!-dev)(?<!-bin)(?<!-i386)")
_SYSTEM_PACKAGES = {"libc6", "libgcc-s1", "libstdc++6"}
_MOST_BYTES = 4 << 30


class Debian:
    def __init__(self, cache: Path, suite: str, context: TaskContext) -> None:
        self.suite, self._cache, self._context = suite, cache, context
        self._lists = Lists(Settings.read().debian_mirror, suite, cache / "debian" / suite, context)

    def versions(self, pattern: str) -> dict[str, str]:
        """Of the packages whose whole names match."""
        return {name: self._entry(name)["Version"] for name in self._packages.names(pattern)}

    def install(self, packages: Collection[str], into: Path) -> None:
        """With every library that they load, so that the folder serves on any node. See `libraries`."""
        needed = self.with_libraries(packages) - {*packages}
        of_llvm = {name for name in needed if self._entry(name).get("Source", "").startswith("llvm-")}
        self.unpack({*packages, *of_llvm}, into)
        self.unpack(needed - of_llvm, into / libraries.PRIVATE)
        self.unpack(_SYSTEM_PACKAGES, into / libraries.SYSTEM)
        libraries.bind_to_private(into, self._cache, self._context)

    def with_libraries(self, packages: Collection[str]) -> set[str]:
        """The packages and their shared libraries, but for those of C and C++ themselves."""
        found, waiting = {*packages}, [*packages]
        while waiting:
            entry = self._entry(waiting.pop())
            needed = ", ".join(entry[field] for field in ("Pre-Depends", "Depends") if field in entry)
            for first, *_ in PkgRelation.parse_relations(needed) if needed else ():
                if _SHARED_LIBRARY.fullmatch(name := first["name"]) and name not in found | _SYSTEM_PACKAGES:
                    found.add(name)
                    waiting.append(name)
        return found

    def unpack(self, packages: Collection[str], into: Path) -> None:
        """Just these."""
        into.mkdir(parents=True, exist_ok=True)
        entries = {entry["Package"]: entry for entry in map(self._entry, sorted(packages))}
        with tempfile.TemporaryDirectory(dir=into) as staging:

            def fetch(entry: Deb822) -> Path:
                url = f"{entry['URL']}/{entry['Filename']}"
                return self._download(url, entry["SHA256"], Path(staging, entry["Package"]))

            for path in each(fetch, entries.values(), self._context):
                with DebFile(path) as package:
                    self._extract(archive := package.data.tgz(), archive, into)

    def source(self, package: str, into: Path, folders: Sequence[str] = ()) -> str:
        """Unpack the upstream source, without Debian's patches, and give its version. `folders` are of its top."""
        version, tarball = self._tarball(package)

        def without_top(members: Iterable[tarfile.TarInfo]) -> Iterable[tarfile.TarInfo]:
            for member in members:
                member.name = member.name.partition("/")[2]
                if member.islnk():
                    member.linkname = member.linkname.partition("/")[2]
                if member.name and (not folders or f"{member.name}/".startswith(tuple(f"{f}/" for f in folders))):
                    yield member

        with tarfile.open(tarball) as archive:
            self._extract(archive, without_top(archive), into)
        return version

    def _tarball(self, package: str) -> tuple[str, Path]:
        """Of the newest version that the mirror really has."""
        problem = MachineError(f"Debian's {self.suite} has no source of {package}.")
        for entry in self._lists.read(SOURCES).newest_first(package):
            for digest, name in re.findall(r"(\w+) \d+ ([^\s/]+\.orig\.tar\.\w+)$", entry["Checksums-Sha256"], re.M):
                try:
                    with locked(f"{(tarball := self._lists.folder / name)}.lock", self._context):
                        if not tarball.exists():
                            url = f"{entry['URL']}/{entry['Directory']}/{name}"
                            self._download(url, digest, tarball.with_suffix(".part")).rename(tarball)
                    return str(Version(entry["Version"]).upstream_version), tarball
                except MachineError as error:
                    problem = error
        raise problem

    @cached_property
    def _packages(self) -> Listing:
        return self._lists.read(PACKAGES)

    def _entry(self, name: str) -> Deb822:
        if real := name if name in self._packages else self._packages.provider_of(name):
            return self._packages.newest_first(real)[0]
        raise InputError(f"Debian's {self.suite} lacks the package {name}.")

    def _download(self, url: str, digest: str, to: Path) -> Path:
        try:
            if download(url, to, _MOST_BYTES, self._context) != digest:
                raise MachineError(f"{url} is not the file that Debian signed; check the mirror.")
        except InputError as error:  # no fault of the job's
            raise MachineError(str(error)) from None
        return to

    def _extract(self, archive: tarfile.TarFile, members: Iterable[tarfile.TarInfo], into: Path) -> None:
        archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # since Python 3.11.4
        for member in members:
            self._context.check()
            archive.extract(member, into)
