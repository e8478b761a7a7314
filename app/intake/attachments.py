"""The files in an attachment."""

import re
from itertools import islice
from pathlib import PurePosixPath

from app.archives import ArchiveLimitError, DamagedArchiveError, decompressed, files_in_archive
from app.intake.downloads import DownloadError
from app.model.scripts import is_archive
from app.model.submission import MAX_FILE_BYTES

MAX_MEMBERS = 500


def unpack(name: str, content: bytes, room: int = MAX_FILE_BYTES) -> dict[str, bytes]:
    """The plain files of an archive, without the folder that they share. Any other file comes back as it is."""
    try:
        return _without_shared_folder(_files(name, content, room))
    except DamagedArchiveError:
        raise DownloadError("the archive is damaged or encrypted") from None
    except ArchiveLimitError:
        raise DownloadError(f"unpacked, the attachments may exceed {MAX_FILE_BYTES >> 20} MiB") from None


def _files(name: str, content: bytes, room: int) -> dict[PurePosixPath, bytes]:
    if is_archive(name):
        members = list(islice(files_in_archive(content, room), MAX_MEMBERS + 1))
    else:
        members = [(re.sub(r"(?i)\.(?:gz|xz|bz2|zst)$", "", name), decompressed(content, room))]
    if len(members) > MAX_MEMBERS:
        raise DownloadError(f"it holds more than {MAX_MEMBERS} files")
    files = {PurePosixPath(member[:255].lstrip("/")): data for member, data in members}
    return {path: data for path, data in files.items() if path.name and not {"..", "__MACOSX"} & {*path.parts}}


def _without_shared_folder(files: dict[PurePosixPath, bytes]) -> dict[str, bytes]:
    while len({path.parts[0] for path in files}) == 1 and all(len(path.parts) > 1 for path in files):
        files = {path.relative_to(path.parts[0]): data for path, data in files.items()}
    return {str(path): data for path, data in files.items()}
