"""Runs a process tree under limits, and leaves nothing of it behind."""

import codecs
import contextlib
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from app.config import Limits
from app.errors import MachineError
from workers import allotment
from workers.context import StoppedError, TaskContext

_POLL_SECONDS = 0.1
_DISK_POLL_SECONDS = 1
SIGNAL_SPREAD_SECONDS = 1
"""A scheduler sends SIGTERM to each process of a batch job, and the worker's may come this much after its child's."""


@dataclass(frozen=True)
class Bounds:
    seconds: float
    limits: Limits | None = None
    folder: Path | None = None
    """Whose size counts against the disk limit."""


@dataclass(frozen=True)
class Exit:
    code: int
    seconds: float
    cpu_seconds: float
    exceeded: str | None
    """time, memory, processes, disk or output."""


def supervise(
    argv: Sequence[str],
    sink: Callable[[str], object],
    context: TaskContext,
    bounds: Bounds,
    *,
    env: Mapping[str, str],
    cwd: Path | None = None,
    pass_fds: Sequence[int] = (),
    stdin: IO[bytes] | None = None,
) -> Exit:
    """Both output streams go to `sink`. Raises StoppedError if the context says so."""
    started, received = time.monotonic(), 0
    most_output = bounds.limits.output_mb << 20 if bounds.limits else float("inf")
    given_memory = allotment.memory()
    # A build is told how many compilers to run, and so keeps the freedom to move between cores.
    with allotment.on_own_cores() if bounds.limits else contextlib.nullcontext():
        process = subprocess.Popen(
            argv,
            env=env,
            cwd=cwd,
            pass_fds=pass_fds,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )

    def read() -> None:
        nonlocal received
        assert process.stdout
        decoder = codecs.getincrementaldecoder("utf-8")("replace")
        while chunk := os.read(process.stdout.fileno(), 1 << 16):
            if received <= most_output:
                sink(decoder.decode(chunk))
            received += len(chunk)

    def reap() -> tuple[int, float, float]:
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = code = os.waitstatus_to_exitcode(status)
        return 128 - code if code < 0 else code, time.monotonic() - started, usage.ru_utime + usage.ru_stime

    with process, ThreadPoolExecutor(2) as threads:
        reading, reaping = threads.submit(read), threads.submit(reap)
        exceeded, disk_checked = None, started
        try:
            while not exceeded and wait([reaping], _POLL_SECONDS).not_done:
                context.check()
                if check_disk := time.monotonic() - disk_checked > _DISK_POLL_SECONDS:
                    disk_checked = time.monotonic()
                if time.monotonic() - started > bounds.seconds:
                    exceeded = "time"
                elif received > most_output:
                    exceeded = "output"
                else:
                    exceeded = _over_limit(process.pid, bounds, given_memory, check_disk)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        reading.result()
        exceeded = exceeded or ("output" if received > most_output else _over_disk(bounds))
        ended = Exit(*reaping.result(), exceeded)
    if context.stop.wait(SIGNAL_SPREAD_SECONDS if ended.code == 128 + signal.SIGTERM else 0):
        raise StoppedError
    return ended


def oom_kills() -> int:
    """How many processes the kernel has killed for memory since it started."""
    counters = dict(line.split() for line in Path("/proc/vmstat").read_text().splitlines())
    return int(counters.get("oom_kill", 0))


def _over_limit(pid: int, bounds: Bounds, given_memory: int | None, check_disk: bool) -> str | None:
    # Measured from outside: address-space limits break CUDA and the sanitizers, and root ignores RLIMIT_NPROC.
    if bounds.limits is None:
        return None
    with contextlib.suppress(psutil.NoSuchProcess):
        family = psutil.Process(pid).children(recursive=True)
        if len(family) > bounds.limits.processes:
            return "processes"
        if (used := _memory(family)) > bounds.limits.memory_mb << 20:
            return "memory"
        if given_memory and used > given_memory:  # which tells nothing of the toolchain
            raise MachineError(
                f"The run needs more than this worker's {given_memory >> 20} MB of memory; give it more."
            )
    return _over_disk(bounds) if check_disk else None


def _over_disk(bounds: Bounds) -> str | None:
    return "disk" if bounds.limits and bounds.folder and disk_use(bounds.folder) > bounds.limits.disk_mb << 20 else None


def _memory(family: Sequence[psutil.Process]) -> int:
    """Without mapped files, which the kernel can drop: a compiler's own code is hundreds of MB."""
    resident, memfds = Counter[bytes](), dict[int, int]()
    for process in family:
        with contextlib.suppress(OSError):  # it may end, or close a file, meanwhile
            status = Path(f"/proc/{process.pid}/status").read_bytes()
            resident.update({kind: int(size) << 10 for kind, size in re.findall(rb"(?m)^Rss(\w+):\s+(\d+)", status)})
            for descriptor in Path(f"/proc/{process.pid}/fd").iterdir():
                if str(descriptor.readlink()).startswith("/memfd:"):
                    memfds[descriptor.stat().st_ino] = descriptor.stat().st_blocks * 512
    return resident[b"Anon"] + max(resident[b"Shmem"], sum(memfds.values()))  # a mapped memfd is in both


def disk_use(folder: Path) -> int:
    # du goes on past files that vanish while it counts.
    counted = subprocess.run(["du", "-s", "-B1", folder], capture_output=True, check=False)
    return int(counted.stdout.split()[0]) if counted.stdout else 0
