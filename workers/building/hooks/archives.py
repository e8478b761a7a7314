"""The record of a static library, which is made from its objects alone."""

import os

from .records import Record


def main(argv: list[str]) -> None:
    library, *objects = map(os.path.abspath, argv)
    Record([library], objects, [], []).hand_in()
