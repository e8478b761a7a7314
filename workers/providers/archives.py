"""Toolchains that someone else has built and packed, by version or by commit. They run only in the sandbox."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from app.config import ARCHIVE_REVISION, Archives
from app.errors import InputError, MachineError
from app.model.builds.needs import Needs
from app.secrets import without_secrets
from workers.context import TaskContext
from workers.holding import remove_tree
from workers.packages.host import Host, require_room
from workers.packages.installed import Installed
from workers.packages.network import NoNetworkError, download
from workers.providers.provider import remember
from workers.run.process import Bounds
from workers.run.toolchain import Toolchain

_SECONDS = 3600
_INDEX_BYTES = 1 << 20
_ARCHIVE_BYTES = 32 << 30


@dataclass(frozen=True)
class ArchivedToolchains:
    config: Archives
    needs: Needs
    cache: Path
    host: Host
    context: TaskContext

    @property
    def name(self) -> str:
        return f"archives-{_digest_of(self.config.url)}"

    def versions(self) -> list[str]:
        return [revision for revision in self._revisions if not _is_commit(revision)]

    def commits(self) -> list[str]:
        """As the operator spells them, which may be abbreviated."""
        return [*filter(_is_commit, self._revisions)]

    def toolchain(self, version: str) -> Toolchain:
        if not self.host.sandboxed:
            raise InputError("Its archive runs only in the sandbox, which is turned off.")
        url = self.config.url.replace("{revision}", version)
        installed = Installed.with_just([url], f"archive-{version}", self.cache)
        installed.ensure(["toolchain"], partial(self._install, url, installed.folder), self.context)
        return Toolchain(installed.folder / "toolchain", True, has_assertions=self.config.assertions)

    @cached_property
    def _revisions(self) -> list[str]:
        if {*self.config.without} & {*self.needs.projects, *self.needs.offload}:
            return []
        if not self.config.index:
            return [*self.config.revisions]
        last = self.cache / "releases" / f"archives-{_digest_of(self.config.index)}.index"
        with self.host.scratch() as folder:
            try:
                download(self.config.index, index := folder / "index", _INDEX_BYTES, self.context)
            except InputError as error:  # no fault of the job's
                raise MachineError(str(error)) from None
            except NoNetworkError:
                if not (index := last).exists():
                    raise
            remember(last, text := index.read_text("utf-8-sig", errors="replace"))
        listed = text.lower().split()
        return [*self.config.revisions, *(word for word in listed if re.fullmatch(ARCHIVE_REVISION, word))]

    def _install(self, url: str, into: Path) -> None:
        self.context.announce(f"Downloading {without_secrets(url)}")
        remove_tree(into)
        into.mkdir()
        try:
            digest = download(url, into / "archive", _ARCHIVE_BYTES, self.context)
            pin = self.host.home / "archive-digests" / _digest_of(url)
            if pin.exists() and pin.read_text() != digest:
                raise InputError(f"Its archive has changed since its first download; to accept that, delete {pin}.")
            self._unpack(into).rename(into / "toolchain")
        except BaseException:
            remove_tree(into)
            raise
        (into / "archive").unlink()
        pin.parent.mkdir(exist_ok=True)
        pin.write_text(digest)

    def _unpack(self, folder: Path) -> Path:
        (unpacked := folder / "unpacked").mkdir()
        with self.host.scratch() as scratch:
            sandbox, tools = self.host.sandbox(scratch)
            argv = [f"{tools}/bin/cmake", "-E", "tar", "xf", sandbox.mount(folder / "archive", "archive")]
            inside = sandbox.mount(unpacked, "work", writable=True)
            ended = sandbox.run(argv, inside, self.context.log, self.context, Bounds(_SECONDS))
        require_room(folder)
        if ended.code:
            raise InputError("Its archive is damaged, and cannot be unpacked.")
        tops = [*unpacked.iterdir()]
        if len(tops) != 1 or tops[0].is_symlink() or not (tops[0] / "bin").is_dir():
            raise InputError("Its archive does not hold one top folder with bin/ in it.")
        return tops[0]


def _is_commit(revision: str) -> bool:
    return len(revision) >= 7 and "." not in revision


def _digest_of(url: str) -> str:
    return hashlib.sha256(url.encode()).hexdigest()[:16]
