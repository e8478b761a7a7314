"""Tells whether a folder of installed tools still is as it was installed."""

import os
import shutil
import zlib
from functools import cache
from itertools import islice
from pathlib import Path

_LISTING = ".inventory"
PREFETCHED = ".prefetched"
_LARGEST = 400  # the programs and libraries; looking at each header too takes a tenth of a second


def record(folder: Path) -> None:
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name[0] != ".")
    files = sorted(((_stamp(path), str(path.relative_to(folder))) for path in paths), reverse=True)
    (folder / _LISTING).write_text("".join(f"{stamp} {name}\n" for stamp, name in files))


def prepare_for_travel(folder: Path) -> None:
    """A copy may have other dates, so note each file's checksum. Such a folder is never trimmed, either."""
    if not (folder / PREFETCHED).exists():
        sound = (name for stamp, name in _entries(folder, None) if _stamp(folder / name) == stamp)
        draft = folder / f"{PREFETCHED}.{os.getpid()}"
        draft.write_text("".join(f"{_checksum(folder / name, _stamp(folder / name))} {name}\n" for name in sound))
        draft.replace(folder / PREFETCHED)


def damaged_file(folder: Path, *, thorough: bool = False) -> str | None:
    """One that is gone or was changed."""
    entries = _entries(folder, None if thorough else _LARGEST)
    changed = {name: now for stamp, name in entries if (now := _stamp(folder / name)) != stamp}
    if changed and (folder / PREFETCHED).exists():
        noted = {*(folder / PREFETCHED).read_text(errors="replace").splitlines()}
        return next(
            (name for name in changed if f"{_checksum(folder / name, changed[name])} {name}" not in noted), None
        )
    return next(iter(changed), None)


def discard(folder: Path) -> None:
    """With the cache of conda's packages, since installed files are hard links into it."""
    if (folder / "conda-meta").exists():
        shutil.rmtree(folder.parents[1] / "packages", ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _entries(folder: Path, most: int | None) -> list[tuple[str, str]]:
    """Stamps and names, the largest file first."""
    if not (listing := folder / _LISTING).exists():  # nothing is installed yet
        return []
    with listing.open(errors="replace") as lines:
        return [line.rstrip("\n").partition(" ")[::2] for line in islice(lines, most)]


@cache
def _checksum(path: Path, stamp: str) -> str:
    """Remembered for as long as the stamp stays."""
    if stamp == "gone":
        return stamp
    return f"{zlib.crc32(bytes(path.readlink()) if path.is_symlink() else path.read_bytes()):08x}"


def _stamp(path: Path) -> str:
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return "gone"
    return f"{status.st_size:012}:{int(status.st_mtime)}"
