"""Debian's packages, downloaded by apt with private state: no root is needed, and the system is not touched."""

import os
import re
import shutil
import time
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from app.errors import MachineError
from app.settings import Settings
from workers.blocking import locked, run
from workers.context import TaskContext

_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_LISTS_LAST = 24 * 3600


class Debian:
    def __init__(self, cache: Path, suite: str, context: TaskContext) -> None:
        self.suite, self._state, self._context = suite, cache / "apt" / suite, context

    def source(self, package: str, into: Path, folders: Sequence[str] = ()) -> str:
        """Unpack the upstream source, without Debian's patches, and give its version. `folders` are of its top."""
        with locked(self._state / f"{package}.lock", self._context):
            tarball = self._tarball(package)
        into.mkdir(parents=True, exist_ok=True)
        only = ["--wildcards", "--no-wildcards-match-slash", *(f"*/{name}" for name in folders)] if folders else []
        self._run(["tar", "-xf", str(tarball), "--no-same-owner", "--strip-components=1", *only], into)
        return tarball.name.partition("_")[2].partition(".orig")[0]

    def _tarball(self, package: str) -> Path:
        """Of the newest version that the mirror really has."""
        listed = self._run(["apt-cache", *self._options, "madison", package], self._state)
        problem = MachineError(f"Debian's {self.suite} has no source of {package}.")
        for version in sorted(set(re.findall(r"\| *(\S+) \|.* Sources", listed)), reverse=True):
            tarball = self._state / f"{package}_{version.rpartition(':')[2].partition('-')[0]}.orig.tar.xz"
            try:
                self._apt("source", "--download-only", "--tar-only", f"{package}={version}", cwd=self._state)
            except MachineError as error:
                problem = error
            if tarball.exists():  # apt checks it, and fails too if only Debian's own patches are gone
                return tarball
        raise problem

    def with_libraries(self, packages: Sequence[str], always: str = "") -> set[str]:
        """The packages, and those of their shared libraries that this system lacks or that match `always`."""
        plan = self._apt("install", "--simulate", "--no-install-recommends", *packages, cwd=self._state)
        statuses = self._run(["dpkg-query", "-Wf", "${db:Status-Status} ${Package}\n"], self._state)
        present = {name.removesuffix("t64") for name in re.findall(r"^installed (\S+)", statuses, re.MULTILINE)}
        needed = re.findall(r"^Inst (lib(?!32)\S+)(?<!-dev)(?<!-bin)(?<!-i386) ", plan, re.MULTILINE)
        return {*packages, *(n for n in needed if n.removesuffix("t64") not in present or re.fullmatch(always, n))}

    def unpack(self, packages: Collection[str], into: Path) -> None:
        into.mkdir(parents=True, exist_ok=True)
        if packages:
            self._apt("download", *sorted(packages), cwd=into)
        for archive in into.glob("*.deb"):
            self._run(["dpkg-deb", "-x", str(archive), "."], into)
            archive.unlink()

    def versions(self, pattern: str) -> dict[str, str]:
        """Of the packages whose whole names match."""
        records = self._run(
            ["apt-cache", *self._options, "search", "--names-only", "--full", f"^{pattern}$"], self._state
        )
        found = re.findall(r"^Package: (\S+)\n(?:.+\n)*?Version: (\S+)", records, re.MULTILINE)
        return {name: version for name, version in found if re.fullmatch(pattern, name)}

    def _apt(self, *arguments: str, cwd: Path) -> str:
        return self._run(["apt-get", *self._options, *arguments], cwd)

    @cached_property
    def _options(self) -> list[str]:
        if not (shutil.which("apt-get") and _KEYRING.exists()):
            raise MachineError(
                "Debian's packages need apt and its keys; run `sudo apt install debian-archive-keyring`."
            )
        for folder in ("lists/partial", "archives/partial", "empty"):
            (self._state / folder).mkdir(parents=True, exist_ok=True)
        mirror = (Settings.read().debian_mirror or self._system_mirror()).rstrip("/")
        sources = self._state / "sources.list"
        archives = [f"{mirror} {self.suite}"]
        if self.suite != "sid":  # the newest LLVM reaches an old suite as a security update, for the sake of browsers
            archives.append(f"{mirror}-security {self.suite}-security")
        lines = (f"{kind} [signed-by={_KEYRING}] {at} main\n" for kind in ("deb", "deb-src") for at in archives)
        sources.write_text("".join(lines))
        folders = {
            "Dir::Etc::SourceList": sources,
            "Dir::Etc::SourceParts": self._state / "empty",
            "Dir::State::Lists": self._state / "lists",
            "Dir::State::Status": "/dev/null",
            "Dir::Cache": self._state,
        }
        options = [f"-o{name}={value}" for name, value in folders.items()]
        options.append(f"-oDir::Cache::pkgcache={self._state}/pkgcache.bin")  # container images turn it off
        with locked(self._state / "lock", self._context):
            if not (updated := self._state / "updated").exists() or time.time() - updated.stat().st_mtime > _LISTS_LAST:
                self._run(["apt-get", *options, "--error-on=any", "update"], self._state)
                updated.touch()
        return options

    def _system_mirror(self) -> str:
        if found := re.search(r"'(\S+/debian)/dists/", self._run(["apt-get", "update", "--print-uris"], Path("/"))):
            return found[1]
        raise MachineError("This machine's apt knows no Debian mirror; set CULPRIT_DEBIAN_MIRROR to the URL of one.")

    def _run(self, argv: Sequence[str], cwd: Path) -> str:
        done = run(argv, self._context, cwd=cwd, env=os.environ | {"LC_ALL": "C"})
        if done.returncode:
            cause = (done.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1]
            raise MachineError(f"{argv[0]} failed ({cause}); check the network and the disk.")
        return done.stdout.decode(errors="replace")
