"""The prebuilt releases that all providers together can offer a job."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from app.config import Project
from app.errors import CulpritError, InputError, MachineError
from app.model.builds.needs import Needs
from app.model.revisions import newest_matching, version_key
from workers.context import TaskContext
from workers.packages.conda import CONDA_FORGE
from workers.packages.host import Host
from workers.providers.conda_forge import CondaReleases
from workers.providers.debian import DebianReleases
from workers.providers.provider import OLDEST_MAJOR, Folders, Provider, Remembered
from workers.run.toolchain import Toolchain


@dataclass(frozen=True)
class Catalogue:
    project: Project
    needs: Needs
    is_llvm: bool
    cache: Path
    host: Host
    context: TaskContext

    @cached_property
    def providers(self) -> list[Provider]:
        """The preferred one first. conda-forge has neither OpenMP's device runtime nor a usable flang."""
        needs, channel = self.needs, self.project.release_channel
        debian = DebianReleases(needs, self.cache, self.host, self.context)
        conda = CondaReleases(needs, channel, self.cache, self.context)
        remote: list[Provider] = [conda, debian] if channel == CONDA_FORGE else [conda]
        if needs.offload:
            remote.append(replace(conda, offload_helpers=False))
        if {"openmp", "flang"} & {*needs.runtimes, *needs.offload, *needs.projects}:
            remote = [debian]
        if not (channel and self.is_llvm):
            remote = []
        return [
            Folders(self.project.releases, self.is_llvm),
            *(Remembered(p, self.cache, self.context) for p in remote),
        ]

    @cached_property
    def _lists(self) -> tuple[list[list[str]], list[MachineError]]:
        lists, errors = [], []
        for provider in self.providers:
            try:
                lists.append(list(provider.versions()))
            except MachineError as error:
                errors.append(error)
        if errors and not any(lists):
            raise errors[0]
        return lists, errors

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
        majors, errors = {version_key(offer[0])[0] for offer in self.usual_offers()}, self._lists[1]
        if not (majors and self.providers[1:]):
            return {}
        oldest = OLDEST_MAJOR if self.project.release_channel == CONDA_FORGE else min(majors)
        parts = ", ".join(dict.fromkeys([*self.needs.tools, *self.needs.runtimes, *self.needs.offload]))
        why = str(errors[0]) if errors else f"no prebuilt release of it has {parts}"
        return {str(major): why for major in range(oldest, max(majors)) if major not in majors}

    def toolchain(self, version: str) -> Toolchain:
        """From the first provider that can install it."""
        errors: list[CulpritError] = []
        for provider in self.providers:
            try:
                is_offered = version in provider.versions()
            except MachineError as error:
                errors.append(error)
                continue
            try:
                if is_offered:
                    return provider.toolchain(version)
            except InputError as error:
                errors.append(error)
        raise errors[0] if errors else InputError(f"Release {version} is no longer on offer with these tools.")
