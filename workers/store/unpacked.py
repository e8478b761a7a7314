"""The builds that this node has run lately, kept unpacked: a search returns to the same few."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workers.blocking import locked
from workers.context import TaskContext
from workers.holding import held, remove_unless_held
from workers.packages.host import Host
from workers.store.builds import Store
from workers.store.patches import checksum

_KEPT = 4  # the bad end, a window's two edges, and one more


@contextmanager
def unpacked_build(digest: str, tools: Collection[str] | None, store: Store, context: TaskContext) -> Iterator[Path]:
    """With those tools at least, or with all for None."""
    store.use(digest)
    host = store.host
    own = _place(digest, tools, host)
    while True:
        for folder in (_place(digest, None, host), own):
            with held(folder) as is_there:
                if is_there:
                    _mark_used(folder)
                    yield folder
                    return
        with locked(own.parent.with_suffix(".lock"), context):
            if not own.exists():
                with store.unpacked(digest, tools, context) as fresh:
                    fresh.rename(own)


def keep_unpacked(digest: str, staged: Path, host: Host, context: TaskContext) -> None:
    """Takes over a whole toolchain that this node has just stored, which spares linking it again."""
    folder = _place(digest, None, host)
    with locked(folder.parent.with_suffix(".lock"), context):
        if not (folder.exists() or staged.is_symlink()):
            _mark_used(staged.rename(folder))


def _place(digest: str, tools: Collection[str] | None, host: Host) -> Path:
    (host.home / "unpacked").mkdir(parents=True, exist_ok=True)
    return host.home / "unpacked" / f"{digest}-{checksum(repr(tools and sorted(tools)).encode())[:8]}"


def _mark_used(latest: Path) -> None:
    """The oldest ones go."""
    with suppress(FileNotFoundError):  # another worker is at it too
        os.utime(latest)
        for folder in sorted(latest.parent.glob("*/"), key=os.path.getmtime)[:-_KEPT]:
            remove_unless_held(folder)
