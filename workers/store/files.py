"""The files of the builds that this node has stored or restored lately. Neighbouring commits share nearly all."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

from workers.store.patches import checksum

_MOST_BYTES = 8 * 10**9
_IN_USE_SECONDS = 300


class Files:
    """By their checksums."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "objects"
        self._folder.mkdir(parents=True, exist_ok=True)

    def holds(self, own: str) -> bool:
        return (self._folder / own).exists()

    def read(self, own: str) -> bytes | None:
        """One that is damaged goes."""
        with suppress(FileNotFoundError):
            if checksum(content := (self._folder / own).read_bytes()) == own:
                return content
            (self._folder / own).unlink()
        return None

    def link(self, own: str, at: Path) -> None:
        """Unchecked."""
        at.hardlink_to(self._folder / own)

    def add(self, own: str, content: bytes) -> None:
        (draft := self._folder / f"draft-{secrets.token_hex(8)}").write_bytes(content)
        draft.rename(self._folder / own)

    def adopt(self, own: str, path: Path) -> None:
        """It takes no space for as long as its workspace has it too."""
        with suppress(OSError):  # it is here already, or on another disk
            os.link(path, self._folder / own)

    def trim(self) -> None:
        """Linking to a file sets its ctime, so that tells its last use."""
        with suppress(FileNotFoundError):  # another worker is at it too
            statuses = {entry.path: entry.stat() for entry in os.scandir(self._folder)}
            alone = [path for path, status in statuses.items() if status.st_nlink == 1]
            excess = sum(statuses[path].st_size for path in alone) - _MOST_BYTES
            for path in sorted(alone, key=lambda path: statuses[path].st_ctime):
                if excess > 0 and time.time() - statuses[path].st_ctime > _IN_USE_SECONDS:
                    Path(path).unlink()
                    excess -= statuses[path].st_size
