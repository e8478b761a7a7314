"""Runs a reducer in a sandbox of its own. The worker judges each candidate, so the reducer sees no toolchain or GPU."""

import os
import socketserver
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from app.config import Limits
from app.model.submission import MAX_FILE_BYTES
from workers import allotment
from workers.context import TaskContext
from workers.packages.host import Host, write_scripts
from workers.run.process import Bounds
from workers.run.sandbox import SYSTEM_PATH, Sandbox

CORES = allotment.cores()
_ANY_OUTPUT_MB = 1 << 20
_TEST = '#!/bin/sh\nexec {host}/bin/python3 -IS {code}/ask.py {folder} "${{1:-{name}}}"\n'


@dataclass(frozen=True)
class Reducer:
    name: str
    input_name: str
    """What it must take the file for."""
    start: Callable[[Sandbox, Path, str, str], Sequence[str]]
    """Given its sandbox, a scratch folder, the node's tools and the test, mounts it and returns its command."""
    wants_failure: bool = False
    """Its test exits 0 for a candidate that is of no interest."""


def drive(
    reducer: Reducer, content: bytes, keeps: Callable[[bytes], bool], host: Host, limits: Limits, context: TaskContext
) -> str | None:
    """Returns the reducer's last words, if it failed."""
    with host.scratch() as folder:
        sandbox, tools = host.sandbox(folder)
        sandbox.needs_unix_sockets = True  # for its test, and between C-Vise's processes
        for name in ("work", "test"):
            (folder / name).mkdir()
        (folder / "work" / reducer.input_name).write_bytes(content)
        inside, code = sandbox.mount(folder / "test", "test"), sandbox.mount(Path(__file__).parent, "reduction")
        write_scripts(
            folder / "test", {"test": _TEST.format(host=tools, code=code, folder=inside, name=reducer.input_name)}
        )
        argv = reducer.start(sandbox, folder, tools, f"{inside}/test")
        sandbox.extend("PATH", ":".join(SYSTEM_PATH))
        last_output = ""

        def remember(text: str) -> None:
            nonlocal last_output
            last_output = (last_output + text)[-2000:]

        work = sandbox.mount(folder / "work", "work", writable=True)
        bounds = Bounds(float("inf"), limits.model_copy(update={"output_mb": _ANY_OUTPUT_MB}), folder)
        with _answering(folder / "test", lambda candidate: keeps(candidate) == reducer.wants_failure):
            ended = sandbox.run(argv, work, remember, context, bounds)
        lines = last_output.strip().splitlines() or [f"exit code {ended.code}"]
        return next((line for line in lines if "error" in line.lower()), lines[-1])[:200] if ended.code else None


@contextmanager
def _answering(folder: Path, exit_code: Callable[[bytes], int]) -> Iterator[None]:
    """What goes wrong in judging is raised at the end, and until then no candidate is judged."""
    cores, errors = threading.Semaphore(CORES), list[Exception]()

    class Handler(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            with cores, suppress(ConnectionError):  # a reducer ends the tests that it no longer needs
                candidate = self.rfile.read(MAX_FILE_BYTES)
                try:
                    answer = b"" if errors else b"%d" % exit_code(candidate)
                except Exception as error:
                    errors.append(error)
                else:
                    self.request.sendall(answer)

    held = os.open(folder, os.O_RDONLY)  # a socket's path must be short
    try:
        with socketserver.ThreadingUnixStreamServer(f"/proc/self/fd/{held}/socket", Handler) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,)).start()
            try:
                yield
            finally:
                server.shutdown()
    finally:
        os.close(held)
    if errors:
        raise errors[0]
