"""Opens attached archives in memory, within bounds."""

import gzip
import io
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

from app.intake.downloads import DownloadError
from app.model.spec import MAX_FILE_BYTES

MAX_MEMBERS = 500
_DAMAGED = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
)


def unpack(name: str, content: bytes, room: int = MAX_FILE_BYTES) -> dict[str, bytes]:
    """The plain files of an archive, without the folder that they share. Any other file comes back as it is."""
    files: dict[PurePosixPath, bytes] = {}
    try:
        for count, (member, stream) in enumerate(_members(name, content, room)):
            if count >= MAX_MEMBERS:
                raise DownloadError(f"it holds more than {MAX_MEMBERS} files")
            path = PurePosixPath(member.lstrip("/"))
            if stream and path.name and ".." not in path.parts and "__MACOSX" not in path.parts:
                files[path] = _read(stream, room)
                room -= len(files[path])
    except _DAMAGED:
        raise DownloadError("the archive is damaged or encrypted") from None
    while len({path.parts[0] for path in files}) == 1 and all(len(path.parts) > 1 for path in files):
        files = {path.relative_to(path.parts[0]): data for path, data in files.items()}
    return {str(path): data for path, data in files.items()}


def _members(name: str, content: bytes, room: int) -> Iterator[tuple[str, IO[bytes] | None]]:
    stem, _, suffix = name.rpartition(".")
    if suffix.lower() in ("gz", "tgz", "xz"):  # first, so that even a tar's headers stay within the bound
        opener = lzma.open if suffix.lower() == "xz" else gzip.open
        with opener(io.BytesIO(content)) as packed:
            name, content = stem + ".tar" * (suffix.lower() == "tgz"), _read(packed, room)  # type: ignore[arg-type]
    if name.lower().endswith(".zip"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for entry in archive.infolist():
                # The other methods expand a whole block at once, however little is read.
                plain = not entry.is_dir() and entry.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
                yield entry.filename[:255], archive.open(entry) if plain else None
    elif name.lower().endswith(".tar"):
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as tar:
            yield from ((item.name[:255], tar.extractfile(item) if item.isfile() else None) for item in tar)
    else:
        yield name, io.BytesIO(content)


def _read(stream: IO[bytes], room: int) -> bytes:
    if len(data := stream.read(room + 1)) > room:
        raise DownloadError(f"unpacked, the attachments exceed {MAX_FILE_BYTES >> 20} MiB")
    return data
