"""Removes what earlier releases stored. Those builds were taken on trust, and private ones lie there unencrypted."""

import re

from workers.store.bucket import Bucket

_THEIR_MARK = "id"
_THEIR_NAMES = {
    "index": r"index/[0-9a-f]{16}",
    "latest": r"latest/[0-9a-f]{12}-[0-9a-f]{16}",
    "dependencies": r"dependencies/[0-9a-f]{12}-[0-9a-f]{16}\.json",
    "builds": r"builds/[0-9a-f]{64}",
    "objects": r"objects/[0-9a-f]{32}(-[0-9a-f]{32})?",
    "": r"[0-9a-f]{64}\.tar\.zst",
}


def remove_leftovers(bucket: Bucket) -> None:
    if re.fullmatch(rb"[0-9a-f]{16}", bucket.read(_THEIR_MARK) or b""):
        for folder, pattern in _THEIR_NAMES.items():
            bucket.remove([name for name in bucket.listing(folder)[0] if re.fullmatch(pattern, name)])
        bucket.remove([_THEIR_MARK])
