"""Frees a full disk. All that goes here can be made again."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from app.settings import Settings
from workers.store.builds import SERIES_PREFIX
from workers.store.unpacked import remove_unless_held
from workers.toolchains.host import is_full, remove_tree

SPARE_STORE = "spare-builds"
_MOST_FREED = 10**10
_NO_ROOM = re.compile(r"No space left on device|(?i:quota ?exceeded)|StorageFull|Insufficient Storage")


def store_place(settings: Settings) -> str:
    return settings.operator.builds.store or str(settings.home / "builds")


def means_no_room(error: Exception) -> bool:
    """By the words of the kernel, or of a bucket."""
    return bool(_NO_ROOM.search(str(error)))


def make_room(settings: Settings, series: Sequence[str] | None = None) -> None:
    """What is cheapest to make again goes first. `series` are those that may go, in that order; else the oldest do."""
    home = settings.home
    total, _, free = shutil.disk_usage(home)
    wanted = free + min(total / 4, _MOST_FREED)
    workspaces = sorted(home.glob("workspaces/*/"), key=lambda folder: folder.stat().st_mtime)
    for folder in (*home.glob("scratch/*"), *home.glob("unpacked/*"), home / "objects"):
        remove_unless_held(folder)
    for folder in (*workspaces[:-1], *_stored_on_this_disk(settings, series)):
        if shutil.disk_usage(home).free < wanted:
            _remove_unless_locked(folder)
    for folder in (home / "ccache", *workspaces[-1:]):
        if is_full(home):
            _remove_unless_locked(folder)


def _stored_on_this_disk(settings: Settings, names: Sequence[str] | None) -> Iterator[Path]:
    for store in (settings.home / SPARE_STORE, Path(store_place(settings)).expanduser()):
        if store.is_dir() and store.stat().st_dev == settings.home.stat().st_dev:
            oldest_first = sorted(
                store.glob(f"{SERIES_PREFIX}{'[0-9a-f]' * 24}"), key=lambda each: each.stat().st_mtime
            )
            yield from oldest_first if names is None else (store / name for name in names)


def _remove_unless_locked(folder: Path) -> None:
    if not Path(f"{folder}.lock").exists():
        return remove_tree(folder)
    with suppress(Timeout), FileLock(f"{folder}.lock", timeout=0):
        for memory in folder.glob("memory-*"):  # so that no build trusts half a workspace
            memory.unlink()
        remove_tree(folder)
    return None
