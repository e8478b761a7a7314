"""Frees a full disk. All that goes here can be made again."""

import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from app.settings import Settings
from workers.holding import remove_tree, remove_unless_held
from workers.packages.host import is_full
from workers.store.builds import SERIES_PREFIX

SPARE_STORE = "spare-builds"
_ROOM = 10**10  # bytes
_NO_ROOM = re.compile(r"No space left on device|Disk quota exceeded|QuotaExceeded|StorageFull|Insufficient Storage")


def store_place(settings: Settings) -> str:
    return settings.operator.builds.store or str(settings.home / "builds")


def means_no_room(error: Exception) -> bool:
    """By the words of the kernel, or of a bucket."""
    return bool(_NO_ROOM.search(str(error)))


def make_room(settings: Settings) -> None:
    """On the home's disk, if that is short of it. What is cheapest to make again goes first."""
    home = settings.home
    wanted = min(shutil.disk_usage(home).total / 4, _ROOM)
    workspaces = _oldest_first(home.glob("workspaces/*/"))
    ways: list[tuple[Callable[[Path], None], list[Path]]] = [
        (remove_unless_held, [*home.glob("scratch/*/"), *home.glob("unpacked/*/"), home / "objects"]),
        (_remove_unless_locked, workspaces[:-1]),
        (remove_tree, _oldest_first(_series_on_this_disk(settings))),
    ]
    for remove, folders in ways:
        for folder in folders:
            if shutil.disk_usage(home).free < wanted:
                remove(folder)
    if is_full(home):
        remove_tree(home / "ccache")
    if is_full(home) and workspaces:
        _remove_unless_locked(workspaces[-1])


def _series_on_this_disk(settings: Settings) -> Iterator[Path]:
    for store in (settings.home / SPARE_STORE, Path(store_place(settings)).expanduser()):
        if store.is_dir() and store.stat().st_dev == settings.home.stat().st_dev:
            yield from store.glob(f"{SERIES_PREFIX}{'[0-9a-f]' * 24}")


def _oldest_first(folders: Iterable[Path]) -> list[Path]:
    return sorted(folders, key=lambda folder: folder.stat().st_mtime)


def _remove_unless_locked(workspace: Path) -> None:
    with suppress(Timeout), FileLock(f"{workspace}.lock", timeout=0):
        for memory in workspace.glob("memory-*"):  # so that no build trusts half of it
            memory.unlink()
        remove_tree(workspace)
