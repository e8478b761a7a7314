"""Prebuilt releases: the operator's own, and conda-forge's or Debian's on demand."""

import json
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from app.config import Project
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.model.revisions import newest_matching, version_key
from workers.context import TaskContext
from workers.packages.conda import CONDA_FORGE
from workers.packages.host import Host
from workers.providers.conda_forge import CondaReleases
from workers.providers.debian import DebianReleases
from workers.run.toolchain import Toolchain

OLDEST_MAJOR = 13
_LIST_LASTS_SECONDS = 24 * 3600
Supplier = CondaReleases | DebianReleases


@dataclass(frozen=True)
class Releases:
    project: Project
    needs: Needs
    is_llvm: bool
    cache: Path
    host: Host
    context: TaskContext

    def versions(self, also: Iterable[str] = ()) -> list[str]:
        """The operator's, the newest of each other major, and those asked for where they exist. Oldest first."""
        offers = [list(self.project.releases), *self._offers()]
        majors = {version.partition(".")[0] for offered in offers for version in offered}
        chosen = (_first_match(wanted, offers) for wanted in (*majors, *also))
        return sorted({*offers[0], *filter(None, chosen)}, key=version_key)

    def listed_folder(self, version: str) -> Path | None:
        """If the release is one of the operator's."""
        if (folder := self.project.releases.get(version)) and not (folder / "bin").is_dir():
            raise InputError(f"{folder} has no bin folder; correct release {version} in the configuration.")
        return folder

    def toolchain(self, version: str) -> Toolchain:
        if folder := self.listed_folder(version):
            listed = Toolchain(folder, self.is_llvm)
            return replace(listed, library_folders=()) if (folder / "conda-meta").exists() else listed
        for supplier in self._suppliers():
            if version in self._offered_by(supplier):
                return supplier.toolchain(version)
        raise InputError(f"Release {version} is no longer on offer with these tools.")

    def _suppliers(self) -> list[Supplier]:
        """The preferred one first. conda-forge has neither OpenMP's device runtime nor a usable flang."""
        needs, channel = self.needs, self.project.release_channel
        if not (channel and self.is_llvm):
            return []
        debian = DebianReleases(needs, self.cache, self.host, self.context)
        if {"openmp", "flang"} & {*needs.runtimes, *needs.offload, *needs.projects}:
            return [debian]
        conda = CondaReleases(needs, channel, self.cache, self.context)
        last_resort = [replace(conda, offload_helpers=False)] * bool(needs.offload)
        return [conda, *[debian] * (channel == CONDA_FORGE), *last_resort]

    def _offers(self) -> list[list[str]]:
        offers, errors = [], []
        for supplier in self._suppliers():
            try:
                offers.append(self._offered_by(supplier))
            except MachineError as error:
                errors.append(error)
        if errors and not (offers or self.project.releases):
            raise errors[0]
        for problem in errors:
            self.context.announce(f"Some releases are left out. {problem}")
        return offers

    def _offered_by(self, supplier: Supplier) -> list[str]:
        """From a list that is kept for a day, and longer while the supplier cannot be reached."""
        listing = self.cache / "releases" / f"{re.sub(r'[^a-z0-9]+', '-', supplier.name)[-200:]}.upstream.json"
        if not listing.exists() or time.time() - listing.stat().st_mtime > _LIST_LASTS_SECONDS:
            try:
                versions = supplier.versions()
            except MachineError as error:
                if not listing.exists():
                    raise
                self.context.say(str(error))
            else:
                listing.parent.mkdir(parents=True, exist_ok=True)
                draft = listing.with_suffix(f".{secrets.token_hex(4)}")  # others may be reading
                draft.write_text(json.dumps(sorted(versions)))
                draft.replace(listing)
        return [version for version in json.loads(listing.read_text()) if version_key(version)[0] >= OLDEST_MAJOR]


def _first_match(wanted: str, offers: list[list[str]]) -> str | None:
    return next(filter(None, (newest_matching(wanted, offered) for offered in offers)), None)
