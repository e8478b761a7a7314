"""Waiting for programs, locks and downloads, in a way that has a deadline and can be cancelled."""

import asyncio
import itertools
import os
import signal
import subprocess
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

from app.errors import MachineError
from app.report.sentences import duration
from workers.context import TaskContext

COMMAND_SECONDS = 1800
_POLL_SECONDS = 0.2
_AT_ONCE = 16  # a bucket answers each request slowly, but many together
T = TypeVar("T")
U = TypeVar("U")
Finished = subprocess.CompletedProcess[bytes]


def run(argv: Sequence[str | Path], context: TaskContext, **options: Any) -> Finished:
    """One of the node's own programs. A stranger's goes through `workers.run`."""
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return finish(subprocess.Popen(argv, start_new_session=True, **pipes, **options), Path(argv[0]).name, context)


def finish(process: "subprocess.Popen[bytes]", name: str, context: TaskContext) -> Finished:
    """For a process that leads its own session."""
    check = _checking(name, context, COMMAND_SECONDS)
    with process:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    output, errors = process.communicate(timeout=_POLL_SECONDS)
                    return Finished(process.args, process.returncode, output, errors)
                check()
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


@contextmanager
def locked(path: Path | str, context: TaskContext) -> Iterator[None]:
    """Its holder has deadlines of its own, and the task has one too."""
    lock = FileLock(path, timeout=_POLL_SECONDS)
    for tries in itertools.count():
        with suppress(Timeout):
            lock.acquire()
            break
        if not tries:
            context.say(f"Waiting for another process, which holds {path}")
        context.check()
    try:
        yield
    finally:
        lock.release()


def complete(action: Coroutine[Any, Any, T], name: str, context: TaskContext, seconds: float) -> T:
    check = _checking(name, context, seconds)

    async def attend() -> T:
        task = asyncio.ensure_future(action)
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            check()
        return task.result()

    return asyncio.run(attend())


def each(action: Callable[[T], U], things: Iterable[T], context: TaskContext) -> list[U]:
    """Several at once."""

    def checked(thing: T) -> U:
        context.check()
        return action(thing)

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(checked, things))


def _checking(name: str, context: TaskContext, seconds: float) -> Callable[[], None]:
    deadline = time.monotonic() + seconds

    def check() -> None:
        context.check()
        if time.monotonic() > deadline:
            raise MachineError(f"After {duration(seconds)}, {name} had not ended; check the network and the disk.")

    return check
