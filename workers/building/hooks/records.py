"""What an object, a table or a library was made from: the files that it read, and the paths at which it found none.

ccache and Ninja know only the first kind, and so miss a new file that hides an old one.
"""

import os
import zlib

_END = "end"  # a record that was cut short is none


class Record:
    def __init__(self, outputs: list[str], files: list[str], missing: list[str], sums: list[str]) -> None:
        """`sums` are those of the outputs, since a later command may edit them."""
        self.outputs, self.files, self.missing, self.sums = outputs, files, missing, sums

    def pack(self) -> bytes:
        parts = (self.outputs, self.files, self.missing, self.sums, [_END])
        return os.fsencode("\0\1".join("\0".join(part) for part in parts))

    @staticmethod
    def unpack(packed: bytes) -> "Record | None":
        *parts, end = os.fsdecode(packed).split("\0\1")
        return Record(*(part.split("\0") if part else [] for part in parts)) if end == _END else None

    def hand_in(self) -> None:
        """For the worker, which decides by it what the next build may keep."""
        if folder := os.environ.get("CULPRIT_RECORDS"):
            self.sums = [sum_of(output) for output in self.outputs]
            write(f"{folder}/{os.urandom(8).hex()}", self.pack())


def sum_of(path: str) -> str:
    return str(zlib.crc32(read(path))) if os.path.isfile(path) else "absent"


def read(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str, content: bytes) -> None:
    with open(path, "wb") as file:
        file.write(content)
