"""The builds that this node has run lately, kept unpacked: a search returns to the same few."""

import fcntl
import os
import secrets
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from workers.blocking import locked
from workers.context import TaskContext
from workers.packages.host import Host, remove_tree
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
            with _held(folder, fcntl.LOCK_SH) as is_there:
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
        for folder in sorted(latest.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            remove_unless_held(folder)


def remove_unless_held(folder: Path) -> None:
    with _held(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_unused:
        if is_unused:  # under another name, so that nobody finds half of it
            remove_tree(folder.rename(folder.with_name(f"removed-{secrets.token_hex(4)}")))


@contextmanager
def _held(folder: Path, how: int) -> Iterator[bool]:
    """Whether the folder is there, and is now locked."""
    with ExitStack() as closing:
        try:
            closing.callback(os.close, held := os.open(folder, os.O_RDONLY))
            fcntl.flock(held, how)
            is_held = os.path.samestat(os.fstat(held), folder.stat())
        except (FileNotFoundError, BlockingIOError):
            is_held = False
        yield is_held
