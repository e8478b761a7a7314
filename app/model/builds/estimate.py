"""What a first build or a whole search costs with nothing stored. docs/measurements.md has the method."""

import math

from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.result import FirstBuild
from app.model.spec import JobSpec

_COMMITS_PER_MAJOR = 19_000
# CPU seconds of a first build.
_LLVM_SECONDS = 3000
_SUPPORT_SECONDS, _NEED_ONLY_SUPPORT = 150, {"FileCheck", "count", "not", "split-file"}
_ADDED_SECONDS = {"clang": 3000, "lld": 300, "clang-tools-extra": 2500, "mlir": 4000, "flang": 8000, "AMDGPU": 1000}
_RUNTIME_SECONDS = 1500
_OPTIMIZED = 3
_SEARCH_OVER_FIRST_BUILD = 6


def estimate_search(needs: Needs, majors: int) -> tuple[int, float]:
    """The builds, and their CPU seconds."""
    return math.ceil(math.log2(_COMMITS_PER_MAJOR * max(majors, 1))), first_build_seconds(
        needs
    ) * _SEARCH_OVER_FIRST_BUILD


def first_build_of(recipe: Recipe, spec: JobSpec | None) -> FirstBuild | None:
    """Nothing is known of other projects than LLVM."""
    if recipe.name != "llvm":
        return None
    by_default = recipe.needs.optimize and spec is not None and spec.build.optimize is None and not spec.metric
    return FirstBuild(cpu_seconds=first_build_seconds(recipe.needs), optimized_by_default=by_default)


def first_build_seconds(needs: Needs) -> float:
    added = sum(_ADDED_SECONDS.get(part, 0) for part in (*needs.projects, *needs.backends))
    seconds = _SUPPORT_SECONDS if {*needs.tools} <= _NEED_ONLY_SUPPORT else _LLVM_SECONDS + added
    return seconds * (_OPTIMIZED if needs.optimize else 1) + (_RUNTIME_SECONDS if needs.runtimes else 0)
