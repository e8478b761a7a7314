"""What a provider of prebuilt releases is, and the operator's folders as the simplest one."""

import json
import re
import secrets
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from app.errors import InputError, MachineError
from app.model.revisions import version_key
from workers.context import TaskContext
from workers.run.toolchain import Toolchain

OLDEST_MAJOR = 13
_LIST_LASTS_SECONDS = 24 * 3600


class Provider(Protocol):
    """Made for one job's needs."""

    @property
    def name(self) -> str:
        """Differs whenever its list of versions could."""

    def versions(self) -> Collection[str]:
        """Those that meet the needs."""

    def toolchain(self, version: str) -> Toolchain:
        """Installs it if need be. An InputError means that trying again will not help."""


@dataclass(frozen=True)
class Folders:
    folders: Mapping[str, Path]
    is_llvm: bool
    name: str = "folders"

    def versions(self) -> Collection[str]:
        return self.folders.keys()

    def toolchain(self, version: str) -> Toolchain:
        if not ((folder := self.folders[version]) / "bin").is_dir():
            raise InputError(f"{folder} has no bin folder; correct release {version} in the configuration.")
        listed = Toolchain(folder, self.is_llvm)
        return replace(listed, library_folders=()) if (folder / "conda-meta").exists() else listed


@dataclass(frozen=True)
class Remembered:
    """A provider whose list is kept for a day, and longer while it cannot be reached."""

    provider: Provider
    cache: Path
    context: TaskContext

    @property
    def name(self) -> str:
        return self.provider.name

    def versions(self) -> Collection[str]:
        listing = self.cache / "releases" / f"{re.sub(r'[^a-z0-9]+', '-', self.name)[-200:]}.upstream.json"
        versions = json.loads(listing.read_text()) if listing.exists() else None
        if versions is None or time.time() - listing.stat().st_mtime > _LIST_LASTS_SECONDS:
            try:
                remember(listing, json.dumps(versions := sorted(self.provider.versions())))
            except (MachineError, OSError) as error:
                if versions is None:
                    raise
                self.context.say(f"Going on with an older list of releases. {error}")
        return [version for version in versions if version_key(version)[0] >= OLDEST_MAJOR]

    def toolchain(self, version: str) -> Toolchain:
        return self.provider.toolchain(version)


def remember(listing: Path, text: str) -> None:
    with suppress(OSError):  # the cache may be read-only
        listing.parent.mkdir(parents=True, exist_ok=True)
        draft = listing.with_suffix(f".{secrets.token_hex(4)}")  # others may be reading
        draft.write_text(text)
        draft.replace(listing)
