"""Takes the place of `app.model.patterns`, since RE2 is not in the standard library."""

import re
from collections.abc import Iterator
from typing import Any


class LinePattern:
    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.ASCII | re.MULTILINE)

    def finditer(self, text: str) -> Iterator[re.Match[str]]:
        for line in re.finditer("^.*", text, re.MULTILINE):
            yield from self._pattern.finditer(text, *line.span())

    def search(self, text: str) -> re.Match[str] | None:
        return next(self.finditer(text), None)

    def findall(self, text: str) -> list[Any]:
        return [found for line in text.split("\n") for found in self._pattern.findall(line)]


per_line = LinePattern
