"""Sets a reproducer up without a clone: its recipe, its toolkit and the prebuilt releases on offer."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from app.criteria.samples import Samples
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs, infer_needs, with_used_tools
from app.model.builds.recipe import Recipe
from app.model.builds.tools import tools_in
from app.model.gpu.equipment import Equipment, Placement
from app.model.gpu.offload import ARCHITECTURE
from app.model.gpu.preflight import OldestClang, place
from app.model.mistakes import mistakes_in_tools, same_ends, unknown_release
from app.model.nodes import Requirements
from app.model.reproducers.tree_tests import are_offload, offload_calls
from app.model.revisions import newest_matching, release_in, version_key
from app.model.setup import Setup
from app.model.shell import Command
from app.model.spec import JobSpec
from app.model.usage import Usage, default_compilers, is_indirect, is_project
from workers.gpus.toolkits import DOWNLOADS
from workers.providers.catalogue import Catalogue
from workers.workshop import Workshop

Offer = tuple[str, ...]


class NoSuchReleaseError(InputError):
    """It is not on offer prebuilt."""


@dataclass(frozen=True)
class Preparation:
    workshop: Workshop
    spec: JobSpec
    files: Mapping[str, bytes]
    equipment: Sequence[Equipment] = ()
    """Of the workers."""
    usage: Usage = field(default_factory=Usage)

    @cached_property
    def _commands(self) -> list[Command]:
        """A project's files mention much that it never calls, so they are read only if no release can show more."""
        reproducer, files = self.spec.reproducer, self.files
        if self.workshop.project.releases or self.workshop.project.release_channel:
            files = reproducer.named_among(files) if reproducer.calls_lit or not self.usage.calls else {}
        commands = [*reproducer.commands(files), *self.usage.commands]
        if are_offload(self.spec.lit):
            commands += Usage(calls=tuple(offload_calls(self.spec.lit, self._architecture))).commands
        # A script may call only other scripts.
        has_tools = any(map(tools_in, commands)) or default_compilers(self.spec, self.files)
        return commands if has_tools else reproducer.commands(self.files)

    @property
    def _architecture(self) -> str:
        """For tests of the offload suite: the job's own, or that of a card that suits it."""
        wanted = Requirements(gpus=self.spec.gpu or ("nvidia", "amd"))
        named = filter(ARCHITECTURE.fullmatch, self.spec.gpu)
        present = sorted(gpu.architecture for each in self.equipment for gpu in wanted.gpus_in(each))
        if architecture := next(iter([*named, *present]), None):
            return architecture
        raise InputError("The offload suite needs a GPU, and no worker has one; name its architecture as 'gpu'.", "gpu")

    def recipe(self, name: Literal["llvm", "cmake"]) -> Recipe:
        build = self.spec.build
        needs = Needs(tools=(), backends=(), assertions=build.assertions, optimize=bool(build.optimize))
        if name == "llvm":
            if mistake := next(mistakes_in_tools(self.spec, self.files), None):
                raise mistake
            needs = infer_needs(with_used_tools(self.spec, self.usage), self.files, self._commands)
            if self.spec.lit and not needs.tools:  # Ninja would build all of LLVM
                raise InputError("The tests' RUN: lines name none of LLVM's tools; list those in 'build.tools'.", "lit")
        return self.workshop.recipe(name, needs)

    def placement(self, recipe: Recipe, oldest: OldestClang | None = None) -> Placement:
        own = dict.fromkeys(toolkit for each in self.equipment for toolkit in each.toolkits)
        toolkits = [*own, *(DOWNLOADS if self.workshop.project.release_channel else [])]
        used_gpu = self._architecture if are_offload(self.spec.lit) else self.usage.gpu
        return place(
            self.spec,
            self.files,
            recipe.needs,
            toolkits,
            oldest,
            commands=self._commands,
            used_gpu=used_gpu,
            mounts=[*map(str, self.workshop.host.site.mounts)],
        )

    def setup(
        self, catalogue: Catalogue, placement: Placement, offers: Sequence[Offer], left_out: dict[str, str]
    ) -> Setup:
        recipe = catalogue.recipe
        archives = self._archives(catalogue, offers)
        offers = [rest for offer in offers if (rest := tuple(each for each in offer if each not in archives))]
        with_assertions = [each for offer in offers for each in offer if each in catalogue.built]
        scouts = self._scouts(recipe, offers) if recipe.name == "llvm" and is_indirect(self.spec, self.files) else None
        return Setup(
            recipe=recipe,
            placement=placement,
            offers=tuple(offers),
            left_out=left_out,
            with_assertions=(*with_assertions, *(version for version in archives if archives[version])),
            archives=tuple(archives),
            archived_commits=catalogue.archived_commits if self.spec.stop_after != "releases" else (),
            usage=self.usage,
            scouts=scouts,
            is_project=is_project(self.spec, self.files),
        )

    def _archives(self, catalogue: Catalogue, offers: Sequence[Offer]) -> dict[str, bool]:
        """By version, whether each has assertions. Only for those does one take the place of a release at hand."""
        at_hand, spec = {version for offer in offers for version in offer}, self.spec
        majors = {version_key(version)[0] for version in at_hand}
        quotes_one = Samples(spec, are_releases=True).kind == "assertion"
        return {
            version: has_assertions
            for version, has_assertions in (catalogue.archived_releases if offers else {}).items()
            if version not in at_hand or (has_assertions and quotes_one and version not in catalogue.built)
            if not spec.versions or version_key(version)[0] in majors
        }

    def _scouts(self, recipe: Recipe, offers: Sequence[Offer]) -> tuple[str, ...]:
        """The good end gets the furthest. A tree's tests show their calls in their text, and differ in a release."""
        if not offers and not self.spec.lit:
            with suppress(MachineError):
                offers = self.workshop.catalogue(recipe).usual_offers()
        versions = [offer[0] for offer in offers]
        good = newest_matching(release_in(self.spec.good) or "0", versions)
        return tuple(filter(None, [good, *sorted(versions, key=version_key)[:-3:-1]]))

    def for_releases(self) -> Setup:
        spec, project = self.spec, self.workshop.project
        is_other = project.releases and not (spec.lit or infer_needs(spec, self.files).tools)
        recipe = self.recipe(project.recipe or ("cmake" if is_other else "llvm"))
        placement, catalogue = self.placement(recipe), self.workshop.catalogue(recipe)
        if not (usual := catalogue.usual_offers()):
            advice = "list toolchains under 'releases' in the configuration"
            raise NoSuchReleaseError(f"No prebuilt release has these tools; {advice}.")
        asked = [_offer_of(text, catalogue, "versions") for text in spec.versions]
        offers = dict.fromkeys([*(asked or usual), *self._ends(catalogue)])
        for version in project.releases.keys() & {offer[0] for offer in offers}:
            catalogue.folders.toolchain(version)  # a wrong folder is the operator's to mend
        return self.setup(catalogue, placement, [*offers], {} if asked else catalogue.left_out())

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
        spec, project = self.spec, self.workshop.project
        if project.is_local:  # quick to copy, so only where the releases are sure to be wanted
            is_llvm = Path(project.repo, "llvm/CMakeLists.txt").exists()
            if not (is_llvm or project.releases) or all(end and not release_in(end) for end in (spec.good, spec.bad)):
                return None
        try:
            return None if spec.times_the_compiler or spec.only else self.for_releases()
        except (InputError, MachineError):  # with the repository at hand, the job may do without, or learn why not
            return None


def _offer_of(text: str, catalogue: Catalogue, key: str) -> tuple[str, ...]:
    if (wanted := release_in(text)) and (offer := catalogue.offer(wanted)):
        return offer
    if catalogue.unlisted:  # it may well exist
        raise NoSuchReleaseError(f"No prebuilt release {text} could be found. {catalogue.unlisted[0]}", key)
    known = ", ".join(offer[0] for offer in catalogue.usual_offers())
    raise NoSuchReleaseError(f"There is no prebuilt release {text} with these tools; choose from {known}.", key)
