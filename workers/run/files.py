"""Lays a job's files out in its folder, and unpacks its archives."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from app.config import Limits
from app.errors import InputError
from app.model.scripts import is_archive, is_script, runnable
from workers.context import TaskContext
from workers.packages.host import Host, require_room
from workers.run.process import Bounds

_UNPACK_SECONDS = 600
_LARGEST_SCRIPT = 1 << 20


def lay_out(files: Mapping[str, bytes], folder: Path, host: Host, limits: Limits, context: TaskContext) -> None:
    """Into `folder`/work."""
    _write(files, folder / "work")
    for name in sorted(filter(is_archive, files)):
        _unpack(name, folder, host, limits, context)


def check_files(files: Mapping[str, bytes], host: Host, limits: Limits, context: TaskContext) -> None:
    """Refuse a script that cannot run, and an archive that cannot be unpacked or would replace a file with another."""
    archives = sorted(filter(is_archive, files))
    with host.scratch() as folder:
        _write(files, folder / "work")
        before = _checksums(folder / "work") if archives else {}
        for name in archives:
            _unpack(name, folder, host, limits, context)
            after = _checksums(folder / "work")
            if replaced := [path for path in sorted(before) if after.get(path) != before[path]]:
                raise InputError(
                    f"{name} holds another {replaced[0]} than the job's other files; rename or remove one."
                )
            before = after


def _write(files: Mapping[str, bytes], work: Path) -> None:
    work.mkdir()
    for name, content in files.items():
        path = work / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(runnable(name, content))
        path.chmod(0o755)


def _unpack(name: str, folder: Path, host: Host, limits: Limits, context: TaskContext) -> None:
    """Beside the archive, and in the sandbox, whose walls and limits hold an archive too."""
    sandbox, tools = host.sandbox(folder)
    archive, output = PurePosixPath(sandbox.mount(folder / "work", "work", writable=True), name), list[str]()
    cmake = f"{tools}/bin/cmake"
    argv = [cmake, "-E", "chdir", str(archive.parent), cmake, "-E", "tar", "xf", str(archive)]
    ended = sandbox.run(argv, "/", output.append, context, Bounds(_UNPACK_SECONDS, limits, folder))
    if ended.exceeded != "disk":
        require_room(folder)
    if ended.code or ended.exceeded:
        reason = f"it exceeds the limit on {ended.exceeded}" if ended.exceeded else " ".join("".join(output).split())
        raise InputError(f"{name} cannot be unpacked ({reason[:200]}); pack it again.")
    _make_scripts_runnable(folder / "work")


def _make_scripts_runnable(work: Path) -> None:
    """A zip made on Windows has CRLF, and no run bits."""
    for path in _plain_files(work):
        with path.open("rb") as file:
            if not is_script(path.name, start := file.read(_LARGEST_SCRIPT)):
                continue
        path.chmod(0o755)
        if len(start) < _LARGEST_SCRIPT and (plain := runnable(str(path.relative_to(work)), start)) != start:
            path.write_bytes(plain)


def _plain_files(work: Path) -> Iterator[Path]:
    """No link is followed, since an archive's may lead out of the folder."""
    paths = (Path(folder, name) for folder, _, names in os.walk(work) for name in names)
    return (path for path in paths if not path.is_symlink() and path.is_file() and os.access(path, os.R_OK))


def _checksums(work: Path) -> dict[Path, bytes]:
    return {path.relative_to(work): _checksum(path) for path in _plain_files(work)}


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def read_untrusted(path: Path, most_bytes: int) -> str:
    return read_bytes_untrusted(path, most_bytes).decode(errors="replace")


def read_bytes_untrusted(path: Path, most_bytes: int) -> bytes:
    """What a reproducer may have put there: no link is followed, and no pipe waited for. Empty if it is no file."""
    with suppress(OSError), os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        return file.read(most_bytes) or b""
    return b""
