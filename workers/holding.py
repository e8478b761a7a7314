"""Keeps a folder from being removed while a process uses it, on any host that shares the home."""

import fcntl
import os
import secrets
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path


@contextmanager
def held(folder: Path, how: int = fcntl.LOCK_SH) -> Iterator[bool]:
    """Whether the folder is there, and is now locked."""
    lock = _lock_of(folder)
    with ExitStack() as closing:
        try:
            folder.stat()
            closing.callback(os.close, file := os.open(lock, os.O_RDWR | os.O_CREAT, 0o666))
            fcntl.flock(file, how)
            is_held = os.path.samestat(os.fstat(file), lock.stat()) and folder.exists()
        except (FileNotFoundError, BlockingIOError):
            is_held = False
        yield is_held


@contextmanager
def held_and_removed(folder: Path) -> Iterator[None]:
    with held(folder):
        try:
            yield
        finally:
            remove_tree(folder)
            _lock_of(folder).unlink(missing_ok=True)


def remove_unless_held(folder: Path) -> None:
    with held(folder, fcntl.LOCK_EX | fcntl.LOCK_NB) as is_unused:
        if is_unused:  # under another name, so that nobody finds half of it
            removed = folder.rename(folder.with_name(f"removed-{secrets.token_hex(4)}"))
            _lock_of(folder).unlink()
            remove_tree(removed)


def _lock_of(folder: Path) -> Path:
    """A file, since NFS tells no other host of a folder's lock."""
    return folder.with_name(f"{folder.name}.held")


def remove_tree(folder: Path) -> None:
    """Also one that a stranger's script made unreadable, or nested beyond Python's recursion limit."""
    subprocess.run(["chmod", "-Rf", "u+rwX", folder], check=False)
    subprocess.run(["rm", "-rf", folder], check=False)
