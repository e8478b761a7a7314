"""A file's contents, kept as a zstd patch against an earlier version of that file."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from app.zstd import zstd

LONGEST_CHAIN = 8  # each link is decoded whenever the file is restored
_WORST_PATCH = 1 / 3  # of the whole file, compressed
_TRIVIAL_PATCH = 1 / 100  # of the whole file
_LEVELS = {1 << 24: 9, 1 << 62: 3}  # up to that size
_WINDOW = zstd.DecompressionParameter.window_log_max
_LARGEST_WINDOW = _WINDOW.bounds()[1]


class Link(NamedTuple):
    """One version of a file, and where its compressed bytes lie."""

    checksum: str
    pack: str
    start: int
    end: int


Chain = tuple[Link, ...]
"""A version that is kept whole, and then each that is a patch against the one before."""


class DamagedError(Exception):
    pass


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def compress(content: bytes, base: bytes) -> tuple[bytes, bool]:
    """The second value tells whether it is a patch against `base`."""
    patch = _compress(content, base) if base else None
    if patch and len(patch) < len(content) * _TRIVIAL_PATCH:
        return patch, True
    whole = _compress(content, b"")
    return (patch, True) if patch and len(patch) < len(whole) * _WORST_PATCH else (whole, False)


def decompress(packed: bytes, base: bytes) -> bytes:
    try:
        return zstd.decompress(packed, _prefix(base), {_WINDOW: _LARGEST_WINDOW})
    except zstd.ZstdError:
        raise DamagedError from None


def _compress(content: bytes, base: bytes) -> bytes:
    """As `zstd --patch-from` does: the window holds both versions."""
    size, option = len(content) + len(base), zstd.CompressionParameter
    options: dict[int, int] = {
        option.compression_level: next(level for most, level in _LEVELS.items() if size < most),
        option.window_log: min(max(size.bit_length(), 10), _LARGEST_WINDOW),
        option.enable_long_distance_matching: True,
        option.checksum_flag: True,
    }
    return zstd.compress(content, options=options, zstd_dict=_prefix(base))


def _prefix(base: bytes) -> tuple[zstd.ZstdDict, int] | None:
    return zstd.ZstdDict(base, is_raw=True).as_prefix if len(base) >= 8 else None  # zstd takes no shorter one
