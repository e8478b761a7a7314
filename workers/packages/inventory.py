"""Tells whether a folder of installed tools still is as it was installed."""

import os
import shutil
from itertools import islice
from pathlib import Path

_LISTING = ".inventory"
_LARGEST = 400  # the programs and libraries; looking at each header too takes a tenth of a second


def record(folder: Path) -> None:
    paths = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name[0] != ".")
    files = sorted(((_stamp(path), str(path.relative_to(folder))) for path in paths), reverse=True)
    (folder / _LISTING).write_text("".join(f"{stamp} {name}\n" for stamp, name in files))


def damaged_file(folder: Path, *, thorough: bool = False) -> str | None:
    """One that is gone or was changed."""
    if not (listing := folder / _LISTING).exists():  # nothing is installed yet
        return None
    with listing.open(errors="replace") as lines:
        entries = (line.rstrip("\n").partition(" ") for line in islice(lines, None if thorough else _LARGEST))
        return next((name for stamp, _, name in entries if _stamp(folder / name) != stamp), None)


def discard(folder: Path) -> None:
    """With the cache of conda's packages, since installed files are hard links into it."""
    if (folder / "conda-meta").exists():
        shutil.rmtree(folder.parents[1] / "packages", ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)


def _stamp(path: Path) -> str:
    try:
        status = path.lstat()
    except (OSError, ValueError):
        return "gone"
    return f"{status.st_size:012}:{int(status.st_mtime)}"
