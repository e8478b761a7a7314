"""A job's files, from the user's disk."""

import io
import os
import re
import tarfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from app.errors import InputError
from app.model.reproducers.crash_script import CrashScript
from app.model.scripts import is_archive
from app.model.submission import MAX_FILE_BYTES, MAX_FILES

_NEIGHBOUR = re.compile(rb'%[Sp]/([\w.+-]+)|#\s*include\s*"([\w.+-]+)')


def read_files(paths: Sequence[tuple[Path, Path]]) -> dict[str, bytes]:
    """Each path comes after the folder that it is relative to."""
    found: dict[str, Path] = {}
    for name, path in (entry for folder, given in paths for entry in _expand(folder, given)):
        if not found.setdefault(name, path).samefile(path):
            raise InputError(f"{found[name]} and {path} would both be called {name}; rename one.")
        if len(found) > MAX_FILES:
            raise InputError(f"The job has more than {MAX_FILES} files; send them as one archive.")
    _require_room([*found.values()])
    return {name: path.read_bytes() for name, path in found.items()}


def read_reproducer(path: Path) -> dict[str, bytes]:
    """A project's folder, or one file with those beside it that belong to it."""
    if path.is_dir():
        return _read_project(path)
    _require_room([path])
    return read_files([(path.parent, Path(name)) for name in (path.name, *_companions(path))])


def _companions(path: Path) -> list[str]:
    if is_archive(path.name):
        return []
    names = [b"".join(groups).decode() for groups in _NEIGHBOUR.findall(path.read_bytes())]
    beside = path.with_suffix(".sh")
    if beside.is_file() and (script := CrashScript.read(beside.read_text("utf-8-sig", errors="replace"))):
        names = [beside.name, script.source]
    return [name for name in dict.fromkeys(names) if name.strip(".") and path.with_name(name).exists()]


def _read_project(folder: Path) -> dict[str, bytes]:
    """As one archive where plain files cannot stand for it."""
    paths = {str(path.relative_to(folder)): path for path in _below(folder)}
    if not paths:
        raise InputError(f"The folder {folder} is empty; give a project's folder, or a job file.")
    _require_room([*paths.values()])
    if len(paths) <= MAX_FILES and not any(path.is_dir() or is_archive(name) for name, path in paths.items()):
        return {name: path.read_bytes() for name, path in paths.items()}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=3) as archive:
        for name, path in paths.items():
            archive.add(path if path.is_dir() else path.resolve(), name, recursive=False)
    return {"project.tar.gz": packed.getvalue()}


def _below(folder: Path) -> Iterator[Path]:
    """Files, and links to folders. Neither git's history nor what CMake has built is wanted."""
    for path in sorted(folder.iterdir()):
        if path.name in (".git", "CMakeCache.txt", "CMakeFiles"):
            continue
        if path.is_file() or (path.is_dir() and path.is_symlink()):
            yield path
        elif path.is_dir() and ((path / "CMakeLists.txt").exists() or not (path / "CMakeCache.txt").exists()):
            yield from _below(path)


def _require_room(paths: Sequence[Path]) -> None:
    if sum(path.stat().st_size for path in paths) > MAX_FILE_BYTES:
        largest = max(paths, key=lambda path: path.stat().st_size)
        raise InputError(f"With {largest}, the job's files exceed {MAX_FILE_BYTES >> 20} MiB; reduce or compress them.")


def _expand(folder: Path, given: Path) -> Iterator[tuple[str, Path]]:
    """A path below the folder keeps its place in the job. Any other is known by its last part."""
    given = Path(os.path.expanduser(given))  # noqa: PTH111 - Path's own raises for an unknown user
    path = folder / given
    name = Path(path.resolve().name if given.name in ("", "..") else given.name)
    if not (given.is_absolute() or ".." in given.parts):
        name = given
    if path.is_dir():
        inside = (file for file in path.rglob("*") if file.is_file() and ".git" not in file.relative_to(path).parts)
        yield from ((str(name / file.relative_to(path)), file) for file in inside)
    elif path.is_file():
        yield str(name), path
    else:
        raise InputError(f"The file {path} does not exist; check its name and its folder.")
