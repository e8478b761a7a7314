"""Builds, each named by a digest of its toolchain. They share whatever files and objects they have in common."""

import contextlib
import math
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from app.domain.search.ordering.hints import Dependencies
from app.settings import Settings
from workers.context import TaskContext
from workers.store.blobs import Blobs, Chain, DamagedError, Packed, checksum
from workers.store.bucket import Bucket
from workers.store.linking import Linkable, Links, link
from workers.store.manifest import Manifest
from workers.toolchains.host import Host

HEADS = "builds"  # each holds the chain of a build's manifest
_CHAIN = TypeAdapter(Chain)
_AT_ONCE = 16  # a bucket answers each request slowly, but many together
T = TypeVar("T")
U = TypeVar("U")


class BuildLostError(Exception):
    """The build is no longer in the store, or is damaged."""

    def __init__(self, digest: str) -> None:
        self.digest = digest


class Store:
    def __init__(self, settings: Settings) -> None:
        options = settings.operator.builds
        self.bucket = Bucket(options.store or str(settings.home / "builds"), options.published)
        self.bucket.write("id", secrets.token_hex(8).encode(), mode="create")
        # Nodes that read the same id share the store, whatever path or URL each knows it by.
        self.id = (self.bucket.read("id") or b"").decode()
        self.unweighed_bytes = math.inf
        """Written since this process last held the store against its bound."""
        self._blobs = Blobs(self.bucket)

    def put(
        self, root: Path, paths: Sequence[Path], linkable: Linkable, kin: str, host: Host, context: TaskContext
    ) -> str:
        """It is compressed against the last build of the same `kin`."""
        chain, relative = self.manifest_of((self.bucket.read(f"latest/{kin}") or b"none").decode(errors="replace"))
        relative = relative or Manifest()
        named = {str(path.relative_to(root)): path for path in sorted(paths)}
        symlinks = {name: str(path.readlink()) for name, path in named.items() if path.is_symlink()}
        offered = filter(linkable.holds_objects_of, linkable.links.commands.keys() & named.keys() - symlinks.keys())
        programs = {name: checksum(named[name].read_bytes()) for name in sorted(offered)}
        programs = {
            name: own
            for name, own in programs.items()
            if _links_alike(name, linkable.links, relative) or _relinks(name, own, linkable, host, context)
        }
        plain = [name for name in named if name not in symlinks and name not in programs]
        files = self._pack(root, plain, relative.files, context)
        objects = self._pack(linkable.folder, sorted(linkable.links.objects_of(programs)), relative.objects, context)
        manifest = Manifest(
            files={name: packed.chain for name, packed in files.items()},
            executables=tuple(name for name in plain if named[name].stat().st_mode & 0o111),
            symlinks=symlinks,
            programs=programs,
            links=linkable.links.model_copy(update={"commands": {n: linkable.links.commands[n] for n in programs}}),
            objects={name: packed.chain for name, packed in objects.items()},
        )
        own = self._blobs.pack(manifest.model_dump_json().encode(), chain)
        # In this order, so that eviction finds the owner of each blob that it sees.
        self.bucket.write(f"{HEADS}/{manifest.digest}", _CHAIN.dump_json(own.chain))
        self._blobs.write(own)
        _each(self._blobs.write, everything := [*files.values(), *objects.values()], context)
        self.bucket.write(f"latest/{kin}", manifest.digest.encode())
        self.unweighed_bytes += sum(len(packed.content or b"") for packed in (own, *everything))
        return manifest.digest

    def holds(self, digest: str) -> bool:
        return self.bucket.holds(f"{HEADS}/{digest}")

    def manifest_of(self, digest: str) -> tuple[Chain, Manifest | None]:
        """With the chain of its own blob."""
        with contextlib.suppress(DamagedError, ValidationError):
            if chain := _CHAIN.validate_json(self.bucket.read(f"{HEADS}/{digest}") or b"[]"):
                return chain, Manifest.model_validate_json(self._blobs.read(chain))
        return (), None

    @contextlib.contextmanager
    def unpacked(self, digest: str, tools: Collection[str] | None, host: Host, context: TaskContext) -> Iterator[Path]:
        """Of the programs that must be linked, only `tools` are, or all for None."""
        _, manifest = self.manifest_of(digest)
        with host.scratch() as folder:
            if not (manifest and manifest.digest == digest and self._restore(manifest, tools, folder, host, context)):
                self.bucket.remove(f"{HEADS}/{digest}")
                raise BuildLostError(digest)
            yield folder / "toolchain"

    def keep_dependencies(self, name: str, dependencies: Dependencies) -> None:
        self.bucket.write(f"dependencies/{name}.json", dependencies.model_dump_json().encode())

    def dependencies(self, name: str) -> Dependencies:
        with contextlib.suppress(ValidationError):
            return Dependencies.model_validate_json(self.bucket.read(f"dependencies/{name}.json") or b"")
        return Dependencies()

    def _pack(
        self, folder: Path, names: Sequence[str], relatives: Mapping[str, Chain], context: TaskContext
    ) -> dict[str, Packed]:
        packed = _each(lambda n: self._blobs.pack((folder / n).read_bytes(), relatives.get(n, ())), names, context)
        return dict(zip(names, packed, strict=True))

    def _restore(
        self, manifest: Manifest, tools: Collection[str] | None, folder: Path, host: Host, context: TaskContext
    ) -> bool:
        toolchain, programs = folder / "toolchain", manifest.programs_behind(tools)
        files = manifest.files_behind(tools)
        wanted = {toolchain / name: manifest.files[name] for name in files}
        wanted |= {folder / "build" / name: manifest.objects[name] for name in manifest.links.objects_of(programs)}
        for parent in {toolchain, *(path.parent for path in (*wanted, *(toolchain / name for name in programs)))}:
            parent.mkdir(parents=True, exist_ok=True)

        def fetch(path: Path) -> bool:
            """It goes on after damage, so that one new build mends all of it."""
            with contextlib.suppress(DamagedError):
                return path.write_bytes(self._blobs.read(wanted[path])) >= 0
            return False

        if not all(_each(fetch, wanted, context)):
            return False
        for name in programs:
            linked = link(manifest.links, name, folder, host, context)
            if not linked or checksum(linked.read_bytes()) != manifest.programs[name]:
                return False
            linked.rename(toolchain / name)
        for name in {*manifest.executables} & {*files}:
            (toolchain / name).chmod(0o755)
        for name, target in manifest.symlinks.items():  # last, so that nothing is written through one
            (toolchain / name).parent.mkdir(parents=True, exist_ok=True)
            (toolchain / name).symlink_to(target)
        return True


def _links_alike(program: str, links: Links, relative: Manifest) -> bool:
    """As one that was seen to come out right. Only the list of objects may differ."""
    return relative.links.commands.get(program) == links.commands[program]


def _relinks(program: str, own: str, linkable: Linkable, host: Host, context: TaskContext) -> bool:
    """Whether its objects alone give the same bytes again."""
    with host.scratch() as folder:
        for name in linkable.links.objects_of([program]):
            (folder / "build" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "build" / name).hardlink_to(linkable.folder / name)
        linked = link(linkable.links, program, folder, host, context)
        return linked is not None and checksum(linked.read_bytes()) == own


def _each(action: Callable[[T], U], things: Iterable[T], context: TaskContext) -> list[U]:
    def checked(thing: T) -> U:
        context.check()
        return action(thing)

    with ThreadPoolExecutor(_AT_ONCE) as threads:
        return list(threads.map(checked, things))
