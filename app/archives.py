"""Reads archives in memory, within a bound. Like the worker's unpacking, it goes by the content and not by the name."""

import bz2
import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from app.zstd import zstd

_COMPRESSORS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstd.open,
}
_DAMAGE = (
    OSError, EOFError, ValueError, RuntimeError, tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError,
    zstd.ZstdError,
)  # fmt: skip


class DamagedArchiveError(Exception):
    """Or it is encrypted, or no archive at all."""


class ArchiveLimitError(Exception):
    """It holds more than there is room for, or could."""


def files_in_archive(content: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    """Its plain files, with their names."""
    with _as_damage():
        if content.startswith((b"PK\3\4", b"PK\5\6")):
            yield from _files_in_zip(content, room)
            return
        with tarfile.open(fileobj=io.BytesIO(decompressed(content, room)), mode="r:") as tar:
            for member in tar:
                if member.isfile() and (stream := tar.extractfile(member)):
                    room = _left(room, member.size)  # a sparse file is larger than its archive
                    yield member.name, stream.read()


def decompressed(content: bytes, room: int) -> bytes:
    for magic, opener in _COMPRESSORS.items():
        if content.startswith(magic):
            with _as_damage(), opener(io.BytesIO(content)) as stream:
                content = stream.read(room + 1)
            break
    _left(room, len(content))
    return content


def _files_in_zip(content: bytes, room: int) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for entry in (entry for entry in archive.infolist() if not entry.is_dir()):
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ArchiveLimitError  # the other methods expand a whole block at once
            room = _left(room, entry.file_size)
            with archive.open(entry) as stream:
                yield entry.filename, stream.read(entry.file_size + 1)


def _left(room: int, size: int) -> int:
    if size > room:
        raise ArchiveLimitError
    return room - size


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise DamagedArchiveError from error
