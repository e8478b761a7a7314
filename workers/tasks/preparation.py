"""Sets a reproducer up without a clone: its recipe, its toolkit and the prebuilt releases on offer."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from app.config import Project
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs, infer_needs
from app.model.builds.recipe import BuildTools, Recipe
from app.model.gpu.equipment import Placement, Toolkit
from app.model.gpu.preflight import OldestClang, place
from app.model.mistakes import mistakes_in_tools, same_ends, unknown_release
from app.model.revisions import release_in
from app.model.setup import Setup
from app.model.spec import JobSpec
from workers.building.identity import instructions_for
from workers.context import TaskContext
from workers.gpus.toolkits import DOWNLOADS
from workers.packages.host import Host
from workers.providers.catalogue import Catalogue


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
        needs = Needs(tools=(), backends=(), assertions=build.assertions, optimize=bool(build.optimize))
        if name == "llvm":
            if mistake := next(mistakes_in_tools(self.spec, self.files), None):
                raise mistake
            needs = infer_needs(self.spec, self.files)
        recipe = Recipe(name=name, needs=needs, cmake_args=self.project.cmake_args, build_tools=self.build_tools)
        return recipe.model_copy(update={"instructions": instructions_for(name, needs)})

    def placement(self, recipe: Recipe, oldest: OldestClang | None = None) -> Placement:
        toolkits = [*self.toolkits, *(DOWNLOADS if self.project.release_channel else [])]
        return place(self.spec, self.files, recipe.needs, toolkits, oldest)

    def catalogue(self, recipe: Recipe) -> Catalogue:
        return Catalogue(self.project, recipe.needs, recipe.name == "llvm", self.cache, self.host, self.context)

    def for_releases(self) -> Setup:
        spec, project = self.spec, self.project
        is_other = project.releases and not infer_needs(spec, self.files).tools
        recipe = self.recipe(project.recipe or ("cmake" if is_other else "llvm"))
        placement, catalogue = self.placement(recipe), self.catalogue(recipe)
        if not (usual := catalogue.usual_offers()):
            advice = "list toolchains under 'releases' in the configuration"
            raise NoSuchReleaseError(f"No prebuilt release has these tools; {advice}.")
        asked = [_offer_of(text, catalogue, "versions") for text in spec.versions]
        offers = dict.fromkeys([*(asked or usual), *self._ends(catalogue)])
        for version in project.releases.keys() & {offer[0] for offer in offers}:
            catalogue.providers[0].toolchain(version)  # a wrong folder is the operator's to mend
        return Setup(
            recipe=recipe, placement=placement, offers=tuple(offers), left_out={} if asked else catalogue.left_out()
        )

    def _ends(self, catalogue: Catalogue) -> list[tuple[str, ...]]:
        """Those that are prebuilt, or have a release of their major to stand in."""
        exact, offers, known = list[str](), [], [offer[0] for offer in catalogue.usual_offers()]
        for end, text in (("good", self.spec.good), ("bad", self.spec.bad)):
            wanted = release_in(text)
            if wanted and (error := unknown_release(wanted, known, end)):
                raise error
            exact += catalogue.offer(wanted)[:1] if wanted else ()
            offer = wanted and (catalogue.offer(wanted) or catalogue.offer(wanted.partition(".")[0]))
            if offer or (text and self.spec.metric):
                offers.append(offer or _offer_of(str(text), catalogue, end))
        if len(exact) == 2 and exact[0] == exact[1] and not (self.spec.only or self.spec.symptom):
            raise same_ends(exact[0])
        return offers

    def before_a_clone(self) -> Setup | None:
        """The releases, for a job that can show their verdicts while the repository is still far away."""
        spec, project = self.spec, self.project
        if project.is_local:  # quick to copy, so only where the releases are sure to be wanted
            is_llvm = Path(project.repo, "llvm/CMakeLists.txt").exists()
            if not (is_llvm or project.releases) or all(end and not release_in(end) for end in (spec.good, spec.bad)):
                return None
        try:
            return None if spec.metric or spec.only else self.for_releases()
        except (InputError, MachineError):  # with the repository at hand, the job may do without, or learn why not
            return None


def _offer_of(text: str, catalogue: Catalogue, field: str) -> tuple[str, ...]:
    if (wanted := release_in(text)) and (offer := catalogue.offer(wanted)):
        return offer
    known = ", ".join(offer[0] for offer in catalogue.usual_offers())
    raise NoSuchReleaseError(f"There is no prebuilt release {text} with these tools; choose from {known}.", field)
