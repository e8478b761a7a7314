"""What a job's first task settles without a clone: its recipe, its toolkit and the prebuilt releases on offer."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from app.config import Project
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs, infer_needs
from app.model.builds.recipe import BuildTools, Recipe
from app.model.builds.tools import TOOLS
from app.model.gpu.equipment import Placement, Toolkit
from app.model.gpu.preflight import OldestClang, place
from app.model.history import ReleaseList
from app.model.revisions import newest_matching, release_in, version_key
from app.model.scripts import split_commands, unknown_tools_in
from app.model.spec import JobSpec
from app.queue.outcomes import Prepared
from workers.building.identity import instructions_for
from workers.context import TaskContext
from workers.gpus.toolkits import DOWNLOADS
from workers.packages.host import Host
from workers.providers.catalogue import Releases


class NoSuchReleaseError(InputError):
    """It is not on offer prebuilt."""


@dataclass(frozen=True)
class Preparation:
    spec: JobSpec
    files: Mapping[str, bytes]
    project: Project
    build_tools: BuildTools
    toolkits: Collection[Toolkit]
    """The workers' own."""
    cache: Path
    host: Host
    context: TaskContext

    def recipe(self, name: Literal["llvm", "cmake"]) -> Recipe:
        build = self.spec.build
        if name == "cmake":
            needs = Needs(tools=(), backends=(), assertions=build.assertions, optimize=bool(build.optimize))
        elif unknown := [
            tool
            for script in self.spec.scripts.values()
            for each in split_commands(script)
            for tool in unknown_tools_in(each)
        ]:
            bare = re.sub(r"-\d+$", "", unknown[0])
            advice = f"call it {bare}, which is each revision's own" if bare in TOOLS else "do without it"
            raise InputError(
                f"Culprit cannot supply {unknown[0]}, and never takes an LLVM tool from the system; {advice}."
            )
        elif not (needs := infer_needs(self.spec, self.files)).tools:
            raise InputError(
                "The commands call no LLVM tool that Culprit knows; "
                "write one by its bare name, such as clang or llc, or list it under 'tools' in [build]."
            )
        recipe = Recipe(name=name, needs=needs, cmake_args=self.project.cmake_args, build_tools=self.build_tools)
        return recipe.model_copy(update={"instructions": instructions_for(name, needs)})

    def placement(self, recipe: Recipe, oldest: OldestClang | None = None) -> Placement:
        toolkits = [*self.toolkits, *(DOWNLOADS if self.project.release_channel else [])]
        return place(self.spec, self.files, recipe.needs, toolkits, oldest)

    def catalogue(self, recipe: Recipe) -> Releases:
        return Releases(self.project, recipe.needs, recipe.name == "llvm", self.cache, self.host, self.context)

    def for_releases(self, *, quiet: bool = False) -> Prepared:
        spec, project = self.spec, self.project
        is_other = project.releases and not infer_needs(spec, self.files).tools
        recipe = self.recipe(project.recipe or ("cmake" if is_other else "llvm"))
        placement, catalogue = self.placement(recipe), self.catalogue(recipe)
        offered = catalogue.versions(also=filter(None, map(release_in, [*spec.versions, spec.good, spec.bad])))
        if not offered:
            raise NoSuchReleaseError(
                "No prebuilt release has these tools; list toolchains under 'releases' in the configuration."
            )
        versions = sorted({_pick(text, offered) for text in spec.versions} or offered, key=version_key)
        for version in versions:
            catalogue.listed_folder(version)
        good, bad = (
            self._end(text, offered, self.context.say if quiet else self.context.announce)
            for text in (spec.good, spec.bad)
        )
        return Prepared(ReleaseList(versions=tuple(versions), good=good, bad=bad), recipe, placement)

    def before_a_clone(self) -> Prepared | None:
        """The releases, for a job that can show their verdicts while the repository is still far away."""
        spec, project = self.spec, self.project
        if project.is_local:  # quick to copy, so only where the releases are sure to be wanted
            is_llvm = Path(project.repo, "llvm/CMakeLists.txt").exists()
            if not (is_llvm or project.releases) or all(end and not release_in(end) for end in (spec.good, spec.bad)):
                return None
        try:
            return None if spec.metric or spec.only else self.for_releases(quiet=True)
        except (InputError, MachineError):  # with the repository at hand, the job may do without, or learn why not
            return None

    def _end(self, text: str | None, offered: list[str], tell: Callable[[str], None]) -> str | None:
        try:
            return _pick(text, offered) if text else None
        except InputError:
            if (wanted := release_in(text)) and (near := newest_matching(wanted.partition(".")[0], offered)):
                tell(f"{text} is not a prebuilt release, so {near} stands in for it.")
                return near
            if self.spec.metric:
                raise
            tell(f"{text} is not a prebuilt release, so it is not run here.")
            return None


def _pick(text: str, offered: list[str]) -> str:
    wanted = release_in(text)
    if version := wanted and newest_matching(wanted, offered):
        return version
    raise NoSuchReleaseError(f"There is no prebuilt release {text} with these tools; choose from {', '.join(offered)}.")
