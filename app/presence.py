"""Which hosts are using a home. On a cluster it lies on a shared file system, where not all that works on one is safe.

Each process keeps a mark there, which it locks and touches. A mark that is touched, yet seems unlocked, shows that
locks do not reach from one host to another.
"""

import fcntl
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.errors import MachineError
from app.periodic import every

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")  # containers differ in name, but share their kernel's locks
TOUCH_SECONDS = 2.0
_DEAD_SECONDS = 60


@contextmanager
def present_in(home: Path, *, with_sqlite: bool) -> Iterator[None]:
    """Refuses to join another host where that would damage the database, or a build."""
    if not (os.access(home, os.W_OK) and BOOT_ID.exists()):  # it can damage nothing, or is no node of a cluster
        yield
        return
    (folder := home / "hosts").mkdir(exist_ok=True)
    kernel = BOOT_ID.read_text().strip()
    own = folder / f"{kernel}@{socket.gethostname()}@{secrets.token_hex(4)}"
    with ExitStack() as leaving:
        leaving.callback(own.unlink, missing_ok=True)
        leaving.callback(os.close, file := os.open(own, os.O_RDWR | os.O_CREAT, 0o644))
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            raise MachineError(f"Files in {home} cannot be locked ({error.strerror}); move CULPRIT_HOME.") from None
        leaving.callback(every(TOUCH_SECONDS, own.touch, left := threading.Event()).join)
        leaving.callback(left.set)
        for mark in folder.glob("*@*@*"):
            with suppress(FileNotFoundError):  # its process has just ended
                _judge(mark, kernel, _touched_at(own), with_sqlite)
        yield


def _judge(mark: Path, own_kernel: str, now: float, with_sqlite: bool) -> None:
    (kernel, host, _), home, is_locked = mark.name.split("@"), mark.parents[1], _is_locked(mark)
    if not is_locked and now - _touched_at(mark) > _DEAD_SECONDS:
        mark.unlink()
    elif kernel != own_kernel and (is_locked or _is_being_touched(mark)):
        if with_sqlite:
            raise MachineError(
                f"{host} is using the SQLite database in {home}, and a second host would damage it; "
                f"run this on {host}, or set CULPRIT_DATABASE_URL to a Postgres database for all hosts."
            )
        if not _is_locked(mark):
            raise MachineError(
                f"{host} is using {home}, on a file system whose locks hold only within one host; "
                "give each host its own CULPRIT_HOME, and share 'builds.store'."
            )


def _is_locked(mark: Path) -> bool:
    with mark.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _is_being_touched(mark: Path) -> bool:
    before = _touched_at(mark)
    time.sleep(2.5 * TOUCH_SECONDS)
    return _touched_at(mark) != before


def _touched_at(mark: Path) -> float:
    """By the file server's clock. Only opening a file makes NFS ask for it anew."""
    with mark.open("rb") as file:
        return os.fstat(file.fileno()).st_mtime
