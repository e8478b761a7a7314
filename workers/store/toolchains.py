"""A toolchain goes into a series as its files and objects, and comes out by linking."""

from collections.abc import Collection
from pathlib import Path

from workers.context import TaskContext
from workers.packages.host import Host
from workers.store.files import Files
from workers.store.linking import Links, link
from workers.store.manifest import Manifest
from workers.store.patches import Chain, DamagedError, checksum_of
from workers.store.products import Product
from workers.store.series import SeriesFolder


class RelinkError(Exception):
    """The objects are whole, but this node links another program from them."""


def add_toolchain(series: SeriesFolder, product: Product, latest: str | None, host: Host, context: TaskContext) -> None:
    """It is compressed against the `latest` build of the series."""
    chain, relative = series.manifest_of(latest) if latest else ((), Manifest())
    links = product.linkable.links
    programs = {
        name: product.files[name]
        for name in product.programs
        if _links_alike(name, links, relative) or _relinks(name, product, host, context)
    }
    files, objects = {n: own for n, own in product.files.items() if n not in programs}, product.objects_of(programs)
    contents: dict[str, tuple[Path, Chain]] = {}
    contents |= {own: (product.top / name, relative.files.get(name, ())) for name, own in files.items()}
    contents |= {own: (product.linkable.folder / name, relative.objects.get(name, ())) for name, own in objects.items()}
    chains = series.add_files(contents)
    manifest = Manifest(
        files={name: chains[own] for name, own in files.items()},
        executables=tuple(name for name in product.executables if name in files),
        symlinks=product.symlinks,
        programs=programs,
        links=links.model_copy(update={"commands": {name: links.commands[name] for name in programs}}),
        objects={name: chains[own] for name, own in objects.items()},
    )
    series.add_manifest(manifest, chain)


def restore_toolchain(
    series: SeriesFolder, digest: str, tools: Collection[str] | None, folder: Path, host: Host, context: TaskContext
) -> Path:
    """Of the programs that must be linked, only `tools` are, or all for None."""
    (_, manifest), cached, toolchain = series.manifest_of(digest), Files(host.home), folder / "toolchain"
    files, programs = manifest.files_behind(tools), manifest.programs_behind(tools)
    for parent in {toolchain, *((toolchain / name).parent for name in (*files, *programs, *manifest.symlinks))}:
        parent.mkdir(parents=True, exist_ok=True)
    series.bring(manifest.files[name] for name in files)
    for name in files:
        (toolchain / name).write_bytes(_content(series, manifest.files[name], cached))
        (toolchain / name).chmod(0o755 if name in manifest.executables else 0o644)
    for name in programs:
        _restore_program(series, manifest, name, toolchain, host, context)
    for name, target in manifest.symlinks.items():  # last, so that nothing is written through one
        (toolchain / name).symlink_to(target)
    return toolchain


def _restore_program(
    series: SeriesFolder, manifest: Manifest, name: str, toolchain: Path, host: Host, context: TaskContext
) -> None:
    cached = Files(host.home)
    objects = {path: manifest.objects[path] for path in manifest.links.objects_of([name])}
    for _ in range(2):
        series.bring(objects.values())
        with host.scratch() as scratch:
            _lay_out({path: chain[-1].checksum for path, chain in objects.items()}, cached, scratch)
            linked = link(manifest.links, name, scratch, host, context)
            if linked and checksum_of(linked) == manifest.programs[name]:
                linked.rename(toolchain / name)
                return
        # The node's own copies are checked only now, which removes the damaged ones.
        damaged = [chain for chain in objects.values() if cached.read(chain[-1].checksum) is None]
        if not damaged:
            break
    raise RelinkError


def _content(series: SeriesFolder, chain: Chain, cached: Files) -> bytes:
    for _ in range(2):  # the node's own copy may be damaged
        series.bring([chain])
        if (content := cached.read(chain[-1].checksum)) is not None:
            return content
    raise DamagedError


def _lay_out(objects: dict[str, str], cached: Files, scratch: Path) -> None:
    for parent in {(scratch / "build" / name).parent for name in objects}:
        parent.mkdir(parents=True, exist_ok=True)
    for name, own in objects.items():
        cached.link(own, scratch / "build" / name)


def _links_alike(program: str, links: Links, relative: Manifest) -> bool:
    """As one that was seen to come out right. Only the list of objects may differ."""
    return relative.links.commands.get(program) == links.commands[program]


def _relinks(program: str, product: Product, host: Host, context: TaskContext) -> bool:
    """Whether its objects alone give the same bytes again."""
    with host.scratch() as folder:
        for name in product.linkable.links.objects_of([program]):
            (folder / "build" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "build" / name).hardlink_to(product.linkable.folder / name)
        linked = link(product.linkable.links, program, folder, host, context)
        return linked is not None and checksum_of(linked) == product.files[program]
