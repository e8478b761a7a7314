"""A Debian suite's lists of packages, checked against the archive's signature."""

import hashlib
import lzma
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pysequoia
from debian.arfile import ArError
from debian.deb822 import Deb822, Release
from debian.debfile import DebFile
from debian.debian_support import Version

from app.errors import InputError, MachineError
from workers.blocking import locked
from workers.context import TaskContext
from workers.packages.network import download

PACKAGES, SOURCES = "main/binary-amd64/Packages.xz", "main/source/Sources.xz"
# All trust rests on these: the keys of the archive and of its security updates, for Debian 12 and 13.
# Unstable is signed with those of the last two releases, so add the keys of each new one.
FINGERPRINTS = {
    "b8b80b5b623eab6ad8775c45b7c5d7d6350947f8",
    "05ab90340c0c5e797f44a8c8254cf3b5aec0a8f0",
    "04b54c3cdca79751b16bc6b5225629df75b188bd",
    "5e04a1e3223a19a20706e20f9904613d4cce68c6",
}
_KEYRING = "debian-archive-keyring"
_LISTS_LAST_SECONDS = 24 * 3600
_MOST_BYTES = 256 << 20
_ADVICE = "try again later, or set CULPRIT_DEBIAN_MIRROR to another mirror"


class Listing:
    """An entry is parsed only when it is asked for, since there are 70,000. Each gains its archive's `URL`."""

    def __init__(self, lists: dict[str, Path]) -> None:
        self._entries = defaultdict[str, list[str]](list)
        for url, path in lists.items():
            for entry in lzma.decompress(path.read_bytes()).decode(errors="replace").split("\n\n"):
                if name := re.match(r"Package: (\S+)", entry):
                    self._entries[name[1]].append(f"URL: {url}\n{entry}")

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def names(self, pattern: str) -> list[str]:
        return [*filter(re.compile(pattern).fullmatch, self._entries)]

    def newest_first(self, name: str) -> list[Deb822]:
        entries = map(Deb822, self._entries.get(name, []))
        return sorted(entries, key=lambda entry: Version(entry["Version"]), reverse=True)

    def provider_of(self, name: str) -> str | None:
        provides = re.compile(rf"^Provides:(?:.*,)? {re.escape(name)}(?:[ ,]|$)", re.MULTILINE)
        return next((other for other, entries in self._entries.items() if provides.search(entries[0])), None)


@dataclass(frozen=True)
class Lists:
    mirror: str
    suite: str
    folder: Path
    context: TaskContext

    def read(self, kind: str) -> Listing:
        """Of PACKAGES or SOURCES. They are kept for a day."""
        self.folder.mkdir(parents=True, exist_ok=True)
        main, security = (self.folder / f"{name}-{Path(kind).name}" for name in ("main", "security"))
        with locked(self.folder / "lock", self.context):
            if not main.exists() or time.time() - main.stat().st_mtime > _LISTS_LAST_SECONDS:
                with tempfile.TemporaryDirectory(dir=self.folder) as staging:
                    self._update(kind, main, security, Path(staging))
            lists = {self.mirror: main, f"{self.mirror}-security": security}
            return Listing({url: path for url, path in lists.items() if path.exists()})

    def _update(self, kind: str, main: Path, security: Path, staging: Path) -> None:
        try:
            keys = self._keys(staging / "main")
            new = self._signed(self.mirror, self.suite, kind, keys, staging / "main")
        except InputError as error:
            raise MachineError(f"The mirror lacks Debian's {self.suite} ({str(error)[:-1]}); {_ADVICE}.") from None
        if self.suite != "sid":  # the newest LLVM reaches an old suite as a security update, for the sake of browsers
            url, suite = f"{self.mirror}-security", f"{self.suite}-security"
            try:
                self._signed(url, suite, kind, keys, staging / "security").replace(security)
            except InputError as error:
                security.unlink(missing_ok=True)
                self.context.warn(f"{error} Going on without the releases in Debian's {suite}.")
        new.replace(main)

    def _keys(self, staging: Path) -> list[pysequoia.Cert]:
        """From the mirror's own keyring. Nothing vouches for that yet, so only the fingerprints count."""
        packages, deb = staging / Path(PACKAGES).name, staging / "keyring.deb"
        staging.mkdir()
        download(f"{self.mirror}/dists/{self.suite}/{PACKAGES}", packages, _MOST_BYTES, self.context)
        with suppress(lzma.LZMAError, ArError, LookupError, RuntimeError):
            entry = Listing({self.mirror: packages}).newest_first(_KEYRING)[0]
            download(f"{self.mirror}/{entry['Filename']}", deb, _MOST_BYTES, self.context)
            with DebFile(deb) as package:
                keyring = package.data.get_content(f"usr/share/keyrings/{_KEYRING}.gpg", follow_symlinks=True)
            return [key for key in pysequoia.Cert.split_bytes(keyring or b"") if key.fingerprint in FINGERPRINTS]
        raise MachineError(f"The mirror's {self.suite} has no readable copy of Debian's keys; {_ADVICE}.")

    def _signed(self, url: str, suite: str, kind: str, keys: Sequence[pysequoia.Cert], staging: Path) -> Path:
        """A list may be past its date, as on a frozen mirror: old compilers are just what is wanted."""
        staging.mkdir(exist_ok=True)
        download(f"{url}/dists/{suite}/InRelease", staging / "InRelease", _MOST_BYTES, self.context)
        try:
            release = Release(pysequoia.verify((staging / "InRelease").read_bytes(), lambda _ids: keys).bytes)
        except RuntimeError:
            raise MachineError(f"The mirror's {suite} is not signed with Debian's keys; {_ADVICE}.") from None
        if not (path := staging / Path(kind).name).exists():
            download(f"{url}/dists/{suite}/{kind}", path, _MOST_BYTES, self.context)
        signed = {each["sha256"] for each in release["SHA256"] if each["name"] == kind}
        if release["Codename"] != suite or hashlib.sha256(path.read_bytes()).hexdigest() not in signed:
            raise MachineError(f"The mirror's list of {suite} is not the one that Debian signed; {_ADVICE}.")
        return path
