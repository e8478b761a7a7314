"""Which of the tree's files each compile read, for the planner's weights and prices."""

import posixpath
from functools import cache

from app.planner.ordering.hints import Dependencies
from workers.building.hooks.traces import OPENED
from workers.building.memory import Memory


def dependencies_in(memory: Memory, source: str) -> Dependencies:
    """`source` is the tree as the build saw it."""
    opened = {place: posixpath.normpath(path) for place, (how, path) in enumerate(memory.lookups) if how == OPENED}

    @cache
    def origins(result: str) -> frozenset[str]:
        """A table or a precompiled header stands for what it was made from."""
        paths = [opened[place] for place in memory.uses[result] if place in opened]
        made = (path for path in paths if path in memory.uses and memory.uses[path] != memory.uses[result])
        in_tree = (path.removeprefix(f"{source}/") for path in paths if path.startswith(f"{source}/"))
        return frozenset(in_tree).union(*map(origins, made))

    compiles = Dependencies.sample([[*origins(result)] for result in sorted(memory.uses) if result.endswith(".o")])
    # What only CMake or a script reads has no price that is known, but it may well be the culprit.
    others = {path: 0 for result in memory.uses if not result.startswith("/") for path in origins(result)}
    return compiles.model_copy(update={"reaches": others | compiles.reaches})
