"""Every kind of reproducer that is known by its files."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from app.archives import ArchiveLimitError, DamagedArchiveError, files_in_archive
from app.model.reproducers.crash_script import crash_script_job
from app.model.reproducers.linker_archive import linker_archive_job
from app.model.reproducers.project import project_job
from app.model.reproducers.run_lines import run_lines_job
from app.model.scripts import is_archive

Kind = Callable[[Mapping[str, bytes]], dict[str, Any] | None]
"""From the files in the job's folder to the job's fields. None if they are not of that kind."""

KINDS: tuple[Kind, ...] = (linker_archive_job, project_job, crash_script_job, run_lines_job)
KINDS_IN_WORDS = "CMake or Make project, test with RUN: lines, crash script of clang or archive of lld"
_MOST_UNPACKED_BYTES = 256 << 20


def job_for(files: Mapping[str, bytes]) -> dict[str, Any] | None:
    """By the first kind that knows them. A ValueError says why they cannot be run as that kind."""
    unpacked = _unpacked(files)
    return next(filter(None, (kind(unpacked) for kind in KINDS)), None)


def _unpacked(files: Mapping[str, bytes]) -> dict[str, bytes]:
    unpacked, room = dict(files), _MOST_UNPACKED_BYTES
    for archive in filter(is_archive, files):
        with suppress(ArchiveLimitError, DamagedArchiveError):
            for name, content in files_in_archive(files[archive], room):
                unpacked[str(PurePosixPath(archive).parent / name)] = content
                room -= len(content)
    return unpacked
