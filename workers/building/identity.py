"""Names a build by what it is told to do, so that an upgrade which leaves that alone keeps the store."""

import hashlib
import itertools
import re
from dataclasses import dataclass, field
from functools import cache

from app.model.builds.needs import Needs
from app.model.builds.recipe import BuildTools
from workers.building.recipes import ENVIRONMENT, PCH_FOLDER, RECIPES, Places
from workers.packages.host import HOST_ID

_PLACES = Places("source", "build", "host", "pch", "hooks")
_COMMENTS = {".cmake": r"(?m)(?:^|\s)#(?: .*)?$", ".h": r"//.*"}


@dataclass
class _ImaginedTree:
    """It gives the usual answer to all questions but one."""

    usual: bool
    odd: tuple[str, ...] | None
    asked: set[tuple[str, ...]] = field(default_factory=set)

    def has(self, folder: str) -> bool:
        return self._answer(folder)

    def says(self, file: str, text: str) -> bool:
        return self._answer(file, text)

    def major_version(self) -> int:
        return 0

    def _answer(self, *question: str) -> bool:
        self.asked.add(question)
        return self.usual != (question == self.odd)


@cache
def instructions_for(name: str, needs: Needs) -> str:
    """For each layout of the tree that the recipe tells apart."""
    instructions: set[str] = set()
    for usual in (False, True):
        instructions.add(RECIPES[name](needs, tree := _ImaginedTree(usual, None)).instructions(_PLACES))
        instructions |= {RECIPES[name](needs, _ImaginedTree(usual, odd)).instructions(_PLACES) for odd in tree.asked}
    return _digest(sorted(instructions))


@cache
def build_tools() -> BuildTools:
    """Its version covers what all builds are told, however much they build."""
    injected = [re.sub(_COMMENTS[path.suffix], "", path.read_text()).split() for path in sorted(PCH_FOLDER.iterdir())]
    least = [
        instructions_for(name, Needs(tools=(), backends=(), assertions=assertions, optimize=optimize))
        for name, assertions, optimize in itertools.product(RECIPES, (False, True), (False, True))
    ]
    return BuildTools(host=HOST_ID, version=_digest([sorted(ENVIRONMENT.items()), injected, least]))


def _digest(instructions: object) -> str:
    return hashlib.sha256(repr(instructions).encode()).hexdigest()[:12]
