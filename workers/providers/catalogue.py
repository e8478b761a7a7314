"""The prebuilt releases that all providers together can offer a job."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from app.builds.records import built_releases, mark_lost
from app.config import Project
from app.errors import CulpritError, InputError, MachineError
from app.model.builds.needs import Needs
from app.model.builds.recipe import Recipe
from app.model.revisions import newest_matching, version_key
from app.model.targets import Archived, Release
from workers.building.commands import BUILD_MOUNT
from workers.context import TaskContext
from workers.packages.conda import CONDA_FORGE
from workers.packages.network import NotInCacheError, fetching
from workers.providers.archives import ArchivedToolchains
from workers.providers.conda_forge import CondaReleases
from workers.providers.debian import SUITES, DebianReleases
from workers.providers.needs_in_words import to_words
from workers.providers.provider import OLDEST_MAJOR, Folders, Provider, Remembered
from workers.run.toolchain import Toolchain
from workers.store.builds import BuildLostError, Store
from workers.store.unpacked import unpacked_build


@dataclass(frozen=True)
class Catalogue:
    project_name: str
    project: Project
    recipe: Recipe
    cache: Path
    store: Store
    context: TaskContext

    @property
    def needs(self) -> Needs:
        return self.recipe.needs

    @property
    def folders(self) -> Folders:
        return Folders(self.project.releases, self.recipe.name == "llvm")

    @cached_property
    def built(self) -> dict[str, str]:
        """The digests of the releases that were built here with assertions, by version. They come first."""
        return built_releases(self.store.service, self.project_name, self.recipe, self.store.id)

    @cached_property
    def archives(self) -> list[ArchivedToolchains]:
        """Without those whose index cannot be read."""
        listed = []
        for config in self.project.archives if self.recipe.name == "llvm" else ():
            archives = ArchivedToolchains(config, self.needs, self.cache, self.store.host, self.context)
            try:
                archives.versions()
                listed.append(archives)
            except MachineError as error:
                self.context.warn(f"{error} Going on without those archives.")
        return listed

    @property
    def archived_releases(self) -> dict[str, bool]:
        """By version, whether each has assertions. A job may ask to do without them."""
        usable = [each for each in self.archives if self.needs.assertions or not each.config.assertions]
        in_order = sorted(usable, key=lambda each: each.config.assertions)
        return {version: each.config.assertions for each in in_order for version in each.versions()}

    @property
    def archived_commits(self) -> tuple[str, ...]:
        return tuple(commit for each in self.archives for commit in each.commits())

    @cached_property
    def providers(self) -> list[Provider]:
        """The preferred one first. conda-forge lacks OpenMP's device runtime, Polly and a usable flang."""
        needs, channel = self.needs, self.project.release_channel
        debian = [DebianReleases(needs, suite, self.cache, self.store.host, self.context) for suite in SUITES]
        conda = CondaReleases(needs, channel, self.cache, self.context)
        remote: list[Provider] = [conda, *debian] if channel == CONDA_FORGE else [conda]
        if needs.offload:
            remote.append(replace(conda, offload_helpers=False))
        if {"openmp", "flang", "polly"} & {*needs.runtimes, *needs.offload, *needs.projects}:
            remote = [*debian]
        if not (channel and self.recipe.name == "llvm"):
            remote = []
        return [self.folders, *(Remembered(each, self.cache, self.context) for each in remote)]

    @cached_property
    def _lists(self) -> tuple[list[list[str]], list[MachineError]]:
        lists, errors = [[*self.built]], []
        for provider in self.providers:
            try:
                lists.append(list(self._versions_of(provider)))
            except MachineError as error:
                errors.append(error)
        if errors and not any(lists):
            raise errors[0]
        if errors:
            self.context.warn(f"Some releases may be left out. {' '.join(dict.fromkeys(map(str, errors)))}")
        return lists, errors

    def _versions_of(self, provider: Provider) -> Collection[str]:
        with fetching("the list of releases with these tools", "--needs", to_words(self.needs)):
            return provider.versions()

    @property
    def unlisted(self) -> list[MachineError]:
        """Why some providers' releases are unknown."""
        return self._lists[1]

    def offer(self, wanted: str) -> tuple[str, ...]:
        """Each provider's newest release that starts like this."""
        return tuple(dict.fromkeys(filter(None, (newest_matching(wanted, each) for each in self._lists[0]))))

    def usual_offers(self) -> list[tuple[str, ...]]:
        """All of the operator's, and one of each other major. Oldest first."""
        majors = {version.partition(".")[0] for each in self._lists[0] for version in each}
        offers = {version: (version,) for version in self.project.releases} | {o[0]: o for o in map(self.offer, majors)}
        return [offers[version] for version in sorted(offers, key=version_key)]

    def left_out(self) -> dict[str, str]:
        """By major. Nothing is missing from an operator's own list."""
        majors, errors = {version_key(offer[0])[0] for offer in self.usual_offers()}, self.unlisted
        if not (majors and self.providers[1:]):
            return {}
        oldest = OLDEST_MAJOR if self.project.release_channel == CONDA_FORGE else min(majors)
        parts = ", ".join(dict.fromkeys([*self.needs.tools, *self.needs.runtimes, *self.needs.offload]))
        why = str(errors[0]) if errors else f"no prebuilt release of it has {parts}"
        return {str(major): why for major in range(oldest, max(majors)) if major not in majors}

    @contextmanager
    def open(self, target: Release | Archived, *, with_assertions: bool = False) -> Iterator[Toolchain]:
        if isinstance(target, Archived):
            yield self._of_commit(target.commit)
        elif with_assertions and target.version in self.built:
            with self._unpacked(self.built[target.version]) as folder:
                yield Toolchain(folder, self.recipe.name == "llvm", BUILD_MOUNT, has_assertions=True)
        else:
            yield self.installed(target.version, self._providers_of(with_assertions=with_assertions))

    def _providers_of(self, *, with_assertions: bool) -> Iterator[Provider]:
        """Archives come last, since listing them may take a download."""
        yield from () if with_assertions else self.providers
        yield from (each for each in self.archives if each.config.assertions == with_assertions)

    @contextmanager
    def _unpacked(self, digest: str) -> Iterator[Path]:
        try:
            with unpacked_build(digest, None, self.store, self.context) as folder:
                yield folder
        except BuildLostError:
            with self.store.service.db.write() as session:
                mark_lost(session, digest, self.store.id)
            raise InputError("Its stored build with assertions is gone or damaged.") from None

    def _of_commit(self, commit: str) -> Toolchain:
        for archives in self.archives:
            if named := next(filter(commit.startswith, archives.commits()), None):
                return archives.toolchain(named)
        raise InputError(f"The archive of {commit[:12]} is no longer on offer.")

    def installed(self, version: str, providers: Iterable[Provider]) -> Toolchain:
        """From the first that can install it."""
        errors: list[CulpritError] = []
        for provider in providers:
            try:
                is_offered = version in self._versions_of(provider)
            except MachineError as error:
                errors.append(error)
                continue
            try:
                if is_offered:
                    with fetching(f"LLVM {version}", "--needs", to_words(self.needs), "--versions", version):
                        return provider.toolchain(version)
            except (InputError, NotInCacheError) as error:
                errors.append(error)
        raise errors[0] if errors else InputError(f"Release {version} is no longer on offer with these tools.")
